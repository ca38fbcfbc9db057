//! Fetches a page from the `axum_server` example with hyper. See the `server` example for the
//! files.

use http_body_util::BodyExt;
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use kemtls::{ClientConfig, TrustStore, hyper::Connector};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let uri = std::env::args().nth(1).unwrap_or("https://localhost:4433/".into());
    let roots = TrustStore::load("ca/trust.pem")?;
    let config =
        ClientConfig::builder().trust(roots).alpn(["http/1.1"]).cache_in_memory().build()?;
    let client = Client::builder(TokioExecutor::new()).build::<_, String>(Connector::new(config));

    let response = client.get(uri.parse()?).await?;
    eprintln!("{}", response.status());
    print!("{}", String::from_utf8_lossy(&response.collect().await?.to_bytes()));
    Ok(())
}
