//! HTTPS to a CA: one request, one answer, and what a failure means for the next attempt.

use std::time::{Duration, SystemTime};

use hyper::{Method, Response, StatusCode, body::Bytes};
use kemtls::{Builder, ClientConfig, TrustStore, dial, tokio::Stream};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::{
    net::{TcpStream, lookup_host},
    runtime::Runtime,
};
use url::Url;

use super::{
    Client, Plan,
    retry::{Failure, FailureKind},
    signals,
};
use crate::{Error, Fault, http, text};

const MAX_REDIRECTS: usize = 10;

pub(super) struct Transport {
    runtime: Runtime,
    tls: ClientConfig,
    max_body_size: usize,
    timeout: Duration,
    has_answered: bool,
    /// Only what is signed may come in plain HTTP.
    takes_plain_http: bool,
}

/// What a CA sent, and from where.
pub(super) struct Answer {
    pub(super) url: Url,
    pub(super) response: Response<Vec<u8>>,
}

impl Transport {
    pub(super) fn new(client: &Client<'_>, roots: TrustStore) -> Result<Self, Error> {
        let tls = ClientConfig::builder()
            .trust(roots)
            .alpn(["http/1.1"])
            .send_before_server_finished(false)
            .handshake_timeout(client.handshake_timeout)
            .max_chain(client.max_chain);
        let tls = client.max_message_size.into_iter().fold(tls, Builder::max_message_size);
        let tls = client.max_certificate_size.into_iter().fold(tls, Builder::max_certificate_size);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        Ok(Self {
            runtime: runtime.map_err(Error::io("start"))?,
            tls: tls.build()?,
            max_body_size: client.max_body_size.try_into().unwrap_or(usize::MAX),
            timeout: client.timeout,
            has_answered: false,
            takes_plain_http: false,
        })
    }

    /// The body of a signed document, which the caller must check.
    pub(super) fn download(mut self, url: &str) -> Result<Vec<u8>, Error> {
        self.takes_plain_http = true;
        let answer = self.send(&Method::GET, url, Bytes::new(), self.timeout);
        // A look-up that timed out may still hold a thread.
        self.runtime.shutdown_background();
        let answer = answer.and_then(Answer::successful).map_err(|failure| failure.error)?;
        Ok(answer.response.into_body())
    }

    /// Gives the answer, whatever its status. A POST is signed for its URL, so it alone follows
    /// no redirect.
    pub(super) fn send(
        &mut self,
        method: &Method,
        url: &str,
        body: Bytes,
        time: Duration,
    ) -> Result<Answer, Failure> {
        let mut next = url.to_owned();
        for _ in 0..=MAX_REDIRECTS {
            let answer = self.runtime.block_on(async {
                tokio::select! {
                    answer = self.exchange(method, &next, body.clone()) => answer,
                    () = tokio::time::sleep(time) => {
                        Err(self.transient(&next, Fault::Timeout(self.timeout)))
                    }
                    interrupted = signals::arrival() => Err(interrupted.into()),
                }
            })?;
            self.has_answered = true;
            if method == Method::POST || !answer.response.status().is_redirection() {
                return Ok(answer);
            }
            next = answer.location()?;
        }
        Err(wrong(url, format!("it redirects more than {MAX_REDIRECTS} times")).into())
    }

    async fn exchange(&self, method: &Method, text: &str, body: Bytes) -> Result<Answer, Failure> {
        let is_plain = |url: &Url| self.takes_plain_http && url.scheme() == "http";
        let url = Url::parse(text).ok().filter(|url| url.scheme() == "https" || is_plain(url));
        let kinds = if self.takes_plain_http { "http or https" } else { "https" };
        let url = url.ok_or_else(|| wrong(text, format_args!("it is no {kinds} URL")))?;
        let port = url.port_or_known_default().unwrap_or_default();
        let address = format!("{}:{port}", url.host_str().unwrap_or_default());
        let request = http::request(method.clone(), &url, body).map_err(|why| wrong(text, why))?;
        let unreachable = |error| {
            use kemtls::Error::{HandshakeTimeout, Io, Truncated};
            match error {
                Io(_) | Truncated { .. } | HandshakeTimeout { .. } => {
                    self.transient(text, Fault::Tls(error))
                }
                _ => unanswered(text, Fault::Tls(error)).into(),
            }
        };
        let limit = self.max_body_size;
        let outcome = if is_plain(&url) {
            let socket = async {
                dial::race(dial::interleave(lookup_host(&address).await?), TcpStream::connect).await
            };
            let socket = socket.await.map_err(kemtls::Error::Io);
            http::exchange(socket.map_err(unreachable)?, request, limit).await
        } else {
            let stream = Stream::connect(&self.tls, &address).await;
            http::exchange(stream.map_err(unreachable)?, request, limit).await
        };
        match outcome {
            Ok(response) => Ok(Answer { url, response }),
            Err(http::Failure::Broken(error)) => Err(self.transient(text, Fault::Http(error))),
            Err(http::Failure::TooLarge) => Err(unanswered(text, Fault::TooLarge(limit)).into()),
        }
    }

    fn transient(&self, url: &str, fault: Fault) -> Failure {
        let kind =
            if self.has_answered { FailureKind::Transient } else { FailureKind::NeverAnswered };
        Failure { error: unanswered(url, fault), kind, retry_after: None }
    }
}

impl Answer {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        http::header(self.response.headers(), name)
    }

    /// Any other status is a failure, in the words of its problem document if it has one.
    pub(super) fn successful(self) -> Result<Self, Failure> {
        let status = self.response.status();
        let kind = match status {
            _ if status.is_success() => return Ok(self),
            StatusCode::NOT_FOUND => FailureKind::NotFound,
            StatusCode::NOT_IMPLEMENTED | StatusCode::HTTP_VERSION_NOT_SUPPORTED => {
                FailureKind::Permanent
            }
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => FailureKind::Transient,
            _ if status.is_server_error() => FailureKind::Transient,
            _ => FailureKind::Permanent,
        };
        let error = self
            .problem()
            .unwrap_or_else(|| wrong(self.url.as_str(), format_args!("the answer is {status}")));
        Err(Failure { error, kind, retry_after: self.retry_after() })
    }

    pub(super) fn is_refusal(&self, kind: &str) -> bool {
        !self.response.status().is_success() && self.problem().is_some_and(|it| it.is_refusal(kind))
    }

    fn problem(&self) -> Option<Error> {
        refusal(&self.parse("problem").ok()?)
    }

    pub(super) fn parse<T: DeserializeOwned>(&self, what: &str) -> Result<T, Error> {
        serde_json::from_slice(self.response.body()).map_err(|error| {
            let why = text::printable(&error.to_string());
            Error::Protocol(format!("the CA's {what} is malformed: {why}"))
        })
    }

    pub(super) fn location(&self) -> Result<String, Error> {
        let url = self.header("location").map(|url| self.resolve(url));
        url.ok_or_else(|| Error::Protocol("the CA's answer has no Location".into()))
    }

    /// A URL in this answer, made absolute. One that is absolute keeps its spelling, which a
    /// request must repeat exactly (RFC 8555, section 6.4).
    pub(super) fn resolve(&self, url: &str) -> String {
        match Url::parse(url) {
            Ok(_) => url.into(),
            Err(_) => self.url.join(url).map_or_else(|_| url.into(), String::from),
        }
    }

    /// Seconds or a date (RFC 9110, section 10.2.3). A date is counted from the CA's own clock.
    pub(super) fn retry_after(&self) -> Option<Duration> {
        let date = |name| httpdate::parse_http_date(self.header(name)?).ok();
        if let Ok(seconds) = self.header("retry-after")?.parse() {
            return Some(Duration::from_secs(seconds));
        }
        date("retry-after")?.duration_since(date("date").unwrap_or_else(SystemTime::now)).ok()
    }
}

/// The roots of the CA's HTTPS certificate.
pub(super) fn roots(client: &Client<'_>, plan: &Plan) -> Result<TrustStore, Error> {
    Ok(match &plan.ca {
        Some(file) => TrustStore::load_with(file, client.load)?,
        None => TrustStore::system_with(client.load)?,
    })
}

/// The error that a problem document stands for.
pub(super) fn refusal(document: &Value) -> Option<Error> {
    let kind = document.get("type")?.as_str()?;
    let parts =
        document.get("subproblems").and_then(Value::as_array).into_iter().flatten().take(10);
    let details = [document].into_iter().chain(parts).filter_map(|one| one.get("detail")?.as_str());
    let mut details: Vec<_> = details.map(text::printable).collect();
    details.dedup();
    Some(Error::Refused {
        kind: text::printable(kind.trim_start_matches(http::PROBLEM_PREFIX)),
        detail: details.join("\n  "),
    })
}

fn unanswered(url: &str, fault: Fault) -> Error {
    Error::Unanswered { url: text::printable(url), fault }
}

fn wrong(url: &str, why: impl std::fmt::Display) -> Error {
    Error::Protocol(format!("{}: {why}", text::printable(url)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(headers: &[(&str, &str)]) -> Answer {
        let response = headers.iter().fold(Response::builder(), |all, &(n, v)| all.header(n, v));
        let url = Url::parse("https://ca.test/acme/new").unwrap();
        Answer { url, response: response.body(Vec::new()).unwrap() }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_by_the_clock_of_the_ca() {
        let pause = |value| {
            let headers = [("date", "Thu, 02 Jan 2025 04:00:00 GMT"), ("retry-after", value)];
            answer(&headers).retry_after().map(|pause| pause.as_secs())
        };
        assert_eq!([pause("7"), pause("Thu, 02 Jan 2025 04:01:30 GMT")], [Some(7), Some(90)]);
        assert_eq!(["-1", "soon", "Thu, 02 Jan 2025 03:00:00 GMT"].map(pause), [None; 3]);
    }

    #[test]
    fn a_relative_url_is_resolved_and_an_absolute_one_keeps_its_spelling() {
        let resolve = |url| answer(&[]).resolve(url);
        assert_eq!(resolve("order/1"), "https://ca.test/acme/order/1");
        assert_eq!(resolve("//b.test/x"), "https://b.test/x");
        assert_eq!(resolve("https://CA.test:443"), "https://CA.test:443");
    }
}
