//! The date that a chat template prints.

use llama_sys as sys;
use serde::{Deserialize, Serialize};

use crate::{Result, native};

/// A date and time on the local clock, in ISO 8601. It has no zone, so it renders alike in any.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct LocalTime(String);

impl LocalTime {
    pub fn now() -> Result<Self> {
        // SAFETY: the text is copied before the next call.
        unsafe {
            let text = native::call("read the clock", || sys::lrs_local_time())?;
            Ok(Self(native::copy(text)))
        }
    }
}

#[cfg(test)]
mod tests {
    use llama_testkit::vocabulary::CHAT_TEMPLATE;
    use llama_testkit::{Kind, Synthetic};

    use super::LocalTime;
    use crate::{Chat, Model};

    const LONG_AGO: &str = "Saturday 03 February 2001 04:05, 03 Feb 2001, Feb 03 2001";

    /// Sends a message, and returns the cache's text and how many of its tokens were reused.
    fn send(chat: &mut Chat) -> (String, usize) {
        let usage = chat.send("Hi").unwrap().finish().unwrap().usage;
        let (tokens, model) = (chat.context.tokens(0).unwrap(), chat.context.model());
        let text = model.tokenizer().decode(&tokens[..usage.prompt_tokens]);
        (text.unwrap(), usage.cached_tokens)
    }

    #[test]
    fn a_chat_from_another_day_keeps_its_cache_until_it_is_cleared() {
        let date = "{{ strftime_now('%A %d %B %Y %H:%M') }}, {{ date_string }}, {{ datetime }}";
        let model = Model::open(Synthetic::new(Kind::Llama).file()).unwrap();
        let builder = model.chat().threads(1).context_size(256).max_tokens(1);
        let builder = builder.template(format!("{date}{CHAT_TEMPLATE}"));
        let mut old = builder.clone().build().unwrap();
        send(&mut old);
        old.time = Some(LocalTime("2001-02-03T04:05:06".into()));
        send(&mut old);

        let mut resumed = builder.build().unwrap();
        resumed.restore(&old.save().unwrap()).unwrap();
        let (text, cached) = send(&mut resumed);
        assert!(text.starts_with(LONG_AGO), "{text}");
        assert_eq!(cached, old.context.tokens(0).unwrap().len());

        resumed.clear();
        assert!(!send(&mut resumed).0.contains("2001"));
    }
}
