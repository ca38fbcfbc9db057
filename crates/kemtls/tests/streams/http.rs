//! The hyper connector and the axum listener.

use std::net::SocketAddr;

use axum::{Router, extract::ConnectInfo, routing::get};
use http_body_util::BodyExt;
use hyper_util::{client::legacy, rt::TokioExecutor};
use kemtls::{
    ClientConfig, Negotiated, Protocol, Setting,
    axum::{Client, Listener},
    hyper::Connector,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::mpsc,
};

use crate::kit::{CA, PROTOCOLS, builders, configs, issue, key_for, run};

async fn socket() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").await.unwrap()
}

fn serve(listener: Listener) -> SocketAddr {
    let describe = async |ConnectInfo(client): ConnectInfo<Client>| {
        let names = client.peer.map(|peer| peer.names().join(" ")).unwrap_or_default();
        format!("{} from {}: {names}", client.negotiated.protocol, client.address.ip())
    };
    let address = axum::serve::Listener::local_addr(&listener).unwrap();
    let routes = Router::new().route("/", get(describe));
    let service = routes.into_make_service_with_connect_info::<Client>();
    tokio::spawn(axum::serve(listener, service).into_future());
    address
}

async fn fetch(config: &ClientConfig, uri: &str) -> Result<(Protocol, String), String> {
    let connector = Connector::new(config.clone());
    let client = legacy::Client::builder(TokioExecutor::new()).build::<_, String>(connector);
    let response = client.get(uri.parse().unwrap()).await;
    let response =
        response.map_err(|error| std::error::Error::source(&error).unwrap().to_string())?;
    let protocol = response.extensions().get::<Negotiated>().unwrap().protocol;
    let body = response.collect().await.unwrap().to_bytes();
    Ok((protocol, String::from_utf8(body.into()).unwrap()))
}

#[test]
fn hyper_fetches_from_axum_and_both_know_what_was_agreed() {
    for protocol in PROTOCOLS {
        let (client, server) = builders(protocol);
        let client = client.identity(issue(&CA, key_for(protocol))).build().unwrap();
        let server = server.require_client_auth(CA.trust_store()).build().unwrap();
        let fetched = run(async {
            let address = serve(Listener::new(socket().await, server));
            fetch(&client, &format!("https://{address}/")).await
        });
        assert_eq!(
            fetched,
            Ok((protocol, format!("{protocol} from 127.0.0.1: localhost 127.0.0.1")))
        );
    }
}

#[test]
fn a_listener_asks_for_its_configuration_at_each_connection() {
    let protocols = [Protocol::Kemtls, Protocol::Tls13];
    let mut servers = protocols.map(|protocol| configs(protocol).1).into_iter();
    run(async {
        let address =
            serve(Listener::with_current(socket().await, move || servers.next().unwrap()));
        for protocol in protocols {
            let fetched = fetch(&configs(protocol).0, &format!("https://{address}/")).await;
            assert_eq!(fetched.unwrap().0, protocol);
        }
    });
}

#[test]
fn the_connector_dials_nothing_for_plain_http_or_an_impossible_port() {
    let (client, _) = configs(Protocol::Kemtls);
    for (uri, complaint) in [
        ("http://127.0.0.1:1/", "must be \"https\""),
        ("https://127.0.0.1:99999/", "not HOST:PORT"),
    ] {
        let error = run(fetch(&client, uri)).unwrap_err();
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn silent_and_broken_clients_lock_nobody_out_and_are_reported() {
    let (client, server) = configs(Protocol::Kemtls);
    run(async {
        let (tell, mut told) = mpsc::unbounded_channel();
        let listener = Listener::new(socket().await, server).max_handshakes(2);
        let address = serve(listener.on_error(move |from, error| {
            tell.send((from, error)).unwrap();
        }));

        let mut broken = TcpStream::connect(address).await.unwrap();
        broken.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
        let (from, error) = told.recv().await.unwrap();
        assert!(from == broken.local_addr().ok() && error.to_string().contains("TLS"), "{error}");

        let mut oldest = TcpStream::connect(address).await.unwrap();
        let _younger = TcpStream::connect(address).await.unwrap();
        fetch(&client, &format!("https://{address}/")).await.unwrap();
        let (from, error) = told.recv().await.unwrap();
        assert_eq!(
            (from, error.setting()),
            (oldest.local_addr().ok(), Some(Setting::MaxHandshakes))
        );
        assert_eq!(oldest.read(&mut [0]).await.unwrap(), 0);
    });
}
