//! Requests about one repository. hf-hub makes them, and retries those that fail for a moment.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use hf_hub::{HFClient, HFRepository, RepoTypeModel};
use reqwest::header::{ACCEPT_ENCODING, HeaderMap, HeaderValue, LOCATION};
use reqwest::redirect::Policy;
use reqwest::{Certificate, Response, StatusCode, Url};
use tokio_retry::RetryIf;
use tokio_retry::strategy::{ExponentialBackoff, jitter};

use super::background::Background;
use super::blob::{Blob, is_hash};
use super::failure::Failure;
use crate::files::stays_inside;
use crate::settings::Settings;

/// How long a cached model waits for a hub that does not answer.
const LISTING_TIMEOUT: Duration = Duration::from_secs(15);
const STALL_TIMEOUT: Duration = Duration::from_secs(120);
/// The waits double, from at most 0.2 seconds.
const RETRIES: usize = 5;
const RETRY_BASE_MILLISECONDS: u64 = 100;
const MAX_REDIRECTS: usize = 10;
const LINKED_SIZE: &str = "X-Linked-Size";

pub(super) type Chunk = Result<Bytes, Failure>;

/// The head of a repository's main branch.
pub(super) struct Listing {
    pub(super) commit: String,
    pub(super) files: BTreeSet<String>,
}

pub(super) struct Client {
    background: Background,
    repository: HFRepository<RepoTypeModel>,
    without_redirects: reqwest::Client,
    /// The address of the repository's page.
    url: Url,
    token: Option<String>,
    retries: usize,
}

impl Client {
    pub(super) fn new(settings: &Settings, id: &str, may_retry: bool) -> Result<Self, Failure> {
        let token = settings.token.read()?;
        let retries = if may_retry { RETRIES } else { 0 };
        let endpoint = settings.endpoint.trim_end_matches('/');
        let url = Url::parse(&format!("{endpoint}/{id}")).ok();
        let url = url.filter(Url::has_host).ok_or_else(|| {
            Failure::Remote(format!("`{endpoint}` (HF_ENDPOINT) is not a web address"))
        })?;

        // reqwest's default verifier panics on Android unless a Java VM has set it up.
        let roots = rustls_native_certs::load_native_certs().certs;
        let http = |redirects| {
            let identity = (ACCEPT_ENCODING, HeaderValue::from_static("identity"));
            reqwest::Client::builder()
                .user_agent(concat!("llama-rs/", env!("CARGO_PKG_VERSION")))
                .default_headers(HeaderMap::from_iter([identity]))
                .tls_certs_only(roots.iter().flat_map(|der| Certificate::from_der(der)))
                .redirect(redirects)
                .build()
        };
        let hub = HFClient::builder()
            .client(http(Policy::limited(MAX_REDIRECTS))?)
            .endpoint(endpoint)
            // Given no token, hf-hub would find one itself. It leaves out one that is no valid header.
            .token(token.as_deref().unwrap_or("\n"))
            .retry_max_attempts(retries)
            .retry_base_delay(Duration::from_millis(RETRY_BASE_MILLISECONDS))
            .build()?;
        let (owner, name) = hf_hub::split_id(id);
        Ok(Self {
            background: Background::start().map_err(|error| Failure::Remote(error.to_string()))?,
            repository: hub.model(owner, name),
            without_redirects: http(Policy::none())?,
            url,
            token,
            retries,
        })
    }

    pub(super) fn list(&self) -> Result<Listing, Failure> {
        let repository = self.repository.clone();
        let info = self.background.wait(LISTING_TIMEOUT, async move {
            let fields = ["sha", "siblings"].map(String::from).to_vec();
            let request = repository.info().revision("main").expand(fields);
            request.send().await
        })?;
        let (Some(commit), Some(files)) = (info.sha.filter(|sha| is_hash(sha)), info.siblings)
        else {
            return Err(Failure::Remote("the reply was not a list of files".into()));
        };
        let names = files.into_iter().map(|file| file.rfilename);
        Ok(Listing {
            commit,
            files: names.filter(|name| stays_inside(name)).collect(),
        })
    }

    /// The hub describes a large file in its redirect to storage. hf-hub's `get_file_metadata`
    /// follows that redirect and loses the description, so this request is our own.
    pub(super) fn describe(&self, commit: &str, file: &str) -> Result<Blob, Failure> {
        let mut url = self.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.extend(["resolve", commit]).extend(file.split('/'));
        }
        let (http, token) = (self.without_redirects.clone(), self.token.clone());
        let send = move || head(http.clone(), url.clone(), token.clone());
        let is_transient = |error: &reqwest::Error| {
            error.status().is_none_or(|status| {
                status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS
            })
        };
        let waits = ExponentialBackoff::from_millis(2).factor(RETRY_BASE_MILLISECONDS);
        let waits = waits.map(jitter).take(self.retries);
        let response = self.background.wait(STALL_TIMEOUT, async move {
            RetryIf::start(waits, send, is_transient).await
        })?;

        let header = |name| response.headers().get(name)?.to_str().ok();
        let own_header = |name| header(name).filter(|_| response.status().is_success());
        let name = header("X-Linked-Etag")
            .or(header("ETag"))
            .map(|tag| tag.trim_start_matches("W/").trim_matches('"'))
            .filter(|name| is_hash(name));
        let size = header(LINKED_SIZE).or(own_header("Content-Length"));
        match (name, size.and_then(|size| size.parse().ok())) {
            (Some(name), Some(size)) => Ok(Blob {
                name: name.into(),
                size,
            }),
            _ => Err(Failure::Remote(
                "the server gave no hash and size for it".into(),
            )),
        }
    }

    /// The length that the reply announces, and its bytes. A server may ignore `range`.
    pub(super) fn read(
        &self,
        commit: &str,
        file: &str,
        range: Option<Range<u64>>,
    ) -> Result<(Option<u64>, impl Iterator<Item = Chunk>), Failure> {
        let repository = self.repository.clone();
        let (commit, file) = (commit.to_owned(), file.to_owned());
        let (length, body) = self.background.wait(STALL_TIMEOUT, async move {
            let request = repository.download_file_stream().revision(commit);
            request.filename(file).maybe_range(range).send().await
        })?;
        Ok((length, self.background.iterate(STALL_TIMEOUT, body)))
    }
}

/// Follows redirects until one describes the file or leaves the hub, which alone may see the token.
async fn head(
    http: reqwest::Client,
    mut url: Url,
    token: Option<String>,
) -> reqwest::Result<Response> {
    let mut redirects = 0..MAX_REDIRECTS;
    loop {
        let mut request = http.head(url.clone());
        if let Some(token) = &token {
            request = request.bearer_auth(token);
        }
        let response = request.send().await?.error_for_status()?;
        let headers = response.headers();
        let next = headers
            .get(LOCATION)
            .and_then(|location| url.join(location.to_str().ok()?).ok())
            .filter(|next| next.origin() == url.origin() && !headers.contains_key(LINKED_SIZE));
        match next {
            Some(next) if redirects.next().is_some() => url = next,
            _ => return Ok(response),
        }
    }
}
