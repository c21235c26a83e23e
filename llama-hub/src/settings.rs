//! Where the hub and the caches are, as the environment says.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::files::{optional, read_text};

/// The folder for files that llama-rs derives and can make again, such as imported models.
///
/// It is `LLAMA_RS_CACHE`, or else `llama-rs` in the user's cache folder. It may not exist yet.
///
/// # Errors
/// If that variable is not set and the user has no home folder.
pub fn cache_dir() -> Result<PathBuf> {
    Settings::from_env().own_cache.ok_or(Error::NoCacheFolder)
}

#[derive(Clone)]
pub(crate) enum Token {
    Given(String),
    InFile(PathBuf),
    None,
}

impl fmt::Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("(hidden)")
    }
}

impl Token {
    pub(crate) fn read(&self) -> Result<Option<String>> {
        let text = match self {
            Self::Given(token) => Some(token.clone()),
            Self::InFile(path) => optional(path, read_text)?,
            Self::None => None,
        };
        let token = text
            .map(|text| text.trim().to_owned())
            .filter(|token| !token.is_empty());
        // The HTTP client's own complaint would quote the token.
        match token {
            Some(token) if !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err(Error::InvalidToken)
            }
            token => Ok(token),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) endpoint: String,
    pub(crate) token: Token,
    pub(crate) offline: bool,
    pub(crate) hub_cache: Option<PathBuf>,
    pub(crate) own_cache: Option<PathBuf>,
}

impl Settings {
    pub(crate) fn from_env() -> Self {
        Self::from_variables(|name| std::env::var_os(name))
    }

    /// Follows the rules of the Python client, so that both use one cache and one login.
    fn from_variables(variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let set = |name: &str| variable(name).filter(|value| !value.is_empty());
        let text = |name: &str| set(name).map(|value| value.to_string_lossy().into_owned());
        let flag = |name: &str| {
            text(name)
                .is_some_and(|value| matches!(&*value.to_lowercase(), "1" | "on" | "yes" | "true"))
        };
        let path = |name: &str| llama_gguf::expand_home(set(name)?.into());

        let user_cache = path("XDG_CACHE_HOME").or_else(|| Some(dirs::home_dir()?.join(".cache")));
        let home = path("HF_HOME").or_else(|| Some(user_cache?.join("huggingface")));
        let in_home = |name: &str| home.as_ref().map(|home| home.join(name));
        let token = match text("HF_TOKEN") {
            _ if flag("HF_HUB_DISABLE_IMPLICIT_TOKEN") => Token::None,
            Some(token) => Token::Given(token),
            None => path("HF_TOKEN_PATH")
                .or(in_home("token"))
                .map_or(Token::None, Token::InFile),
        };
        Self {
            endpoint: text("HF_ENDPOINT").unwrap_or("https://huggingface.co".into()),
            token,
            offline: flag("HF_HUB_OFFLINE"),
            hub_cache: path("HF_HUB_CACHE")
                .or(path("HUGGINGFACE_HUB_CACHE"))
                .or(in_home("hub")),
            own_cache: llama_gguf::cache_folder(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(variables: &[(&str, &str)]) -> Settings {
        Settings::from_variables(|name| {
            variables
                .iter()
                .find(|(key, _)| *key == name)
                .map(|(_, value)| value.into())
        })
    }

    #[test]
    fn the_most_specific_cache_variable_wins() {
        let variables = [
            ("HF_HUB_CACHE", "/a"),
            ("HF_HOME", "/b"),
            ("XDG_CACHE_HOME", "/c"),
        ];
        for (first, expected) in ["/a", "/b/hub", "/c/huggingface/hub"]
            .into_iter()
            .enumerate()
        {
            assert_eq!(
                settings(&variables[first..]).hub_cache,
                Some(expected.into())
            );
        }
        assert_eq!(
            settings(&[("HF_HUB_CACHE", ""), ("HF_HOME", "/b")]).hub_cache,
            Some("/b/hub".into())
        );
    }

    #[test]
    fn offline_is_a_flag_in_any_letter_case() {
        for (value, offline) in [
            ("1", true),
            ("True", true),
            ("ON", true),
            ("0", false),
            ("", false),
        ] {
            assert_eq!(
                settings(&[("HF_HUB_OFFLINE", value)]).offline,
                offline,
                "{value}"
            );
        }
    }

    #[test]
    fn the_token_comes_from_the_variable_or_the_login_file_and_is_never_shown() {
        let home = tempfile::tempdir().unwrap();
        std::fs::write(home.path().join("token"), "\u{feff}from_file\r\n").unwrap();
        let variables = [
            ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1"),
            ("HF_TOKEN", "secret"),
            ("HF_HOME", home.path().to_str().unwrap()),
        ];
        for (first, expected) in [None, Some("secret"), Some("from_file")]
            .into_iter()
            .enumerate()
        {
            let settings = settings(&variables[first..]);
            assert_eq!(settings.token.read().unwrap().as_deref(), expected);
            assert!(!format!("{settings:?}").contains("secret"));
        }
        let error = Token::Given("two\nsecrets".into()).read().unwrap_err();
        assert!(!error.to_string().contains("secret"));
    }
}
