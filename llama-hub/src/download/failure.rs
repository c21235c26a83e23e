//! Why a request or a transfer failed, before the repository and the file are named.

use std::iter;

use hf_hub::HFError;

use crate::error::Error;

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("HTTP {0}")]
    Status(u16),
    #[error("{0}")]
    Remote(String),
    #[error(transparent)]
    Local(#[from] Error),
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        if let Some(status) = error.status() {
            return Self::Status(status.as_u16());
        }
        // Only the innermost cause says what happened. The rest of a URL may hold a signature.
        let causes = iter::successors(Some(&error as &dyn std::error::Error), |e| e.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        Self::Remote(match error.url().and_then(|url| url.host_str()) {
            Some(host) => format!("{host}: {cause}"),
            None => cause,
        })
    }
}

impl From<HFError> for Failure {
    fn from(error: HFError) -> Self {
        match error {
            HFError::Http { context }
            | HFError::AuthRequired { context }
            | HFError::Forbidden { context }
            | HFError::RateLimited { context, .. } => Self::Status(context.status.as_u16()),
            HFError::RepoNotFound { .. }
            | HFError::RevisionNotFound { .. }
            | HFError::EntryNotFound { .. } => Self::Status(404),
            HFError::Request { source, .. } => source.into(),
            other => Self::Remote(other.to_string()),
        }
    }
}
