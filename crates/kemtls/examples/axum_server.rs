//! Serves a page with axum. See the `server` example for the files.

use axum::{Router, extract::ConnectInfo, routing::get};
use kemtls::{
    Identity, ServerConfig,
    axum::{Client, Listener},
};
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let identity = Identity::load("server.pem", "server.key")?;
    let config = ServerConfig::builder().identity(identity).alpn(["http/1.1"]).build()?;
    let socket =
        TcpListener::bind(std::env::args().nth(1).unwrap_or("127.0.0.1:4433".into())).await?;
    eprintln!("listening on {}", socket.local_addr()?);

    let listener = Listener::new(socket, config).on_error(|_, error| eprintln!("{error}"));
    let routes = Router::new().route("/", get(greet));
    Ok(axum::serve(listener, routes.into_make_service_with_connect_info::<Client>()).await?)
}

async fn greet(ConnectInfo(client): ConnectInfo<Client>) -> String {
    format!("hello {} over {}\n", client.address, client.negotiated.protocol)
}
