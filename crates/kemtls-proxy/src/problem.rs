//! What went wrong, in words for an operator.
//!
//! The library's errors know which setting they concern, but not what the operator calls it: that
//! is a flag, or a key of the configuration file. So the setting stays apart from the text until
//! the text is printed.

use std::{fmt, io};

use kemtls::{Error, OtherProtocol, TicketKeysProblem};

/// How the operator gives settings.
#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    /// As `--max-chain`.
    Flags,
    /// As `max-chain`, in a configuration file.
    Keys,
}

/// A failure with the setting that caused it, and advice. It can travel inside an [`io::Error`].
#[derive(Clone, Debug)]
pub struct Problem {
    text: String,
    setting: Option<&'static str>,
    advice: Option<String>,
}

impl Problem {
    /// `text` ends with the limit or the rule that `setting` sets, if there is one.
    pub fn new(text: impl fmt::Display, setting: Option<&'static str>) -> Self {
        Self { text: text.to_string(), setting, advice: None }
    }

    /// The whole message. Advice stands on an indented line of its own.
    pub fn to_text(&self, naming: Naming) -> String {
        let mut text = self.text.clone();
        if let Some(setting) = self.setting {
            let is_flag = naming == Naming::Flags;
            text += &format!(" (set by {}{setting})", if is_flag { "--" } else { "" });
        }
        text.extend(self.advice.iter().flat_map(|advice| ["\n  ", advice]));
        text
    }

    pub(crate) fn set_by(setting: &'static str, text: impl fmt::Display) -> Self {
        Self::new(text, Some(setting))
    }

    pub(crate) fn with_advice(self, advice: impl Into<String>) -> Self {
        Self { advice: Some(advice.into()), ..self }
    }

    /// Says in front of the problem what it happened to.
    pub(crate) fn within(self, context: impl fmt::Display) -> Self {
        Self { text: format!("{context}: {}", self.text), ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Problem {}

impl From<&Error> for Problem {
    fn from(error: &Error) -> Self {
        let problem = Self::new(error, error.setting().map(|setting| setting.name()));
        match error {
            Error::OfferRefused { offer: Some(_), .. } => problem
                .with_advice("`kemtls probe` lists what the server offers, and tests large hellos"),
            _ if error.large_hello().is_some() => {
                problem.with_advice("`kemtls probe` tests whether large hellos reach the server")
            }
            Error::Io(error) => error.into(),
            Error::NotTls(OtherProtocol::ProxyHeader) => {
                let text = format!("{error}, which is not expected from its address");
                Self::set_by("accept-proxy-protocol", text)
            }
            Error::TicketKeys(file)
                if matches!(file.problem(), TicketKeysProblem::NotTicketKeys) =>
            {
                problem.with_advice("`kemtls tickets rotate` makes one")
            }
            _ => problem,
        }
    }
}

impl From<&io::Error> for Problem {
    fn from(error: &io::Error) -> Self {
        let inner = error.get_ref().and_then(|inner| inner.downcast_ref::<Self>());
        inner.cloned().unwrap_or_else(|| Self::new(error, None))
    }
}

impl From<String> for Problem {
    fn from(text: String) -> Self {
        Self { text, setting: None, advice: None }
    }
}

impl From<&str> for Problem {
    fn from(text: &str) -> Self {
        Self::new(text, None)
    }
}
