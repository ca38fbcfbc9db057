//! Asks the `grpc_server` example for its health. It needs that example's CA, and a certificate:
//!
//! ```sh
//! kemtls ca issue ca --name app --usage client --out app
//! ```

use hyper_util::rt::TokioIo;
use kemtls::{ClientConfig, Identity, Requirement, TrustStore, tokio::Stream};
use tonic::transport::Endpoint;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).unwrap_or("localhost:4433".into());
    let config = ClientConfig::builder()
        .trust(TrustStore::load("ca/root.pem")?)
        .identity(Identity::load("app.pem", "app.key")?)
        .require(Requirement::Kemtls)
        .alpn(["h2"])
        .cache_in_memory()
        .build()?;

    // With one of its TLS features on, tonic would wrap an `https` address in TLS a second time.
    let endpoint = Endpoint::from_shared(format!("http://{address}"))?;
    let connector = tower::service_fn(move |_| {
        let (config, address) = (config.clone(), address.clone());
        async move { Stream::connect(&config, &address).await.map(TokioIo::new) }
    });
    let mut client = HealthClient::new(endpoint.connect_with_connector(connector).await?);

    let answer = client.check(HealthCheckRequest::default()).await?;
    println!("{}", answer.into_inner().status().as_str_name());
    Ok(())
}
