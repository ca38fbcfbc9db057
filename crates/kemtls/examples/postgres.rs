//! Queries PostgreSQL with tokio-postgres over KEMTLS. The database stands behind
//!
//! ```sh
//! kemtls serve --listen 127.0.0.1:4433 --cert server.pem --key server.key --alpn postgresql \
//!     --forward 127.0.0.1:5432
//! ```
//!
//! and the arguments are that address and the database's settings, such as `user=app dbname=shop`.
//! See the `server` example for the files.

use kemtls::{ClientConfig, TrustStore, tokio::Stream};
use tokio_postgres::{Config, NoTls, config::SslMode};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).unwrap_or("localhost:4433".into());
    let mut database: Config = Vec::from_iter(std::env::args().skip(2)).join(" ").parse()?;
    let roots = TrustStore::load("ca/root.pem")?;
    let config = ClientConfig::builder().trust(roots).alpn(["postgresql"]).build()?;

    let stream = Stream::connect(&config, &address).await?;
    let protocol = stream.negotiated().protocol;
    // The stream is secure from its first byte, so tokio-postgres must add no TLS of its own.
    let (client, connection) =
        database.ssl_mode(SslMode::Disable).connect_raw(stream, NoTls).await?;
    let connection = tokio::spawn(connection);

    let row = client.query_one("SELECT current_user::text, $1::int + 1", &[&41_i32]).await?;
    let (user, answer): (&str, i32) = (row.try_get(0)?, row.try_get(1)?);
    println!("{user} got {answer} over {protocol}");
    drop(client);
    Ok(connection.await??)
}
