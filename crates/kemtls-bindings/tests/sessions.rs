//! What every binding inherits: the options, the causes of errors, and dialling again.

#![allow(clippy::unwrap_used)]

use std::fs;

use kemtls::{
    ALGORITHMS, ServerConfig,
    pki::{Ca, Request, Usage},
    report::Value,
};
use kemtls_bindings::{Cause, Error, Options, Session, Source, Step};

fn new_ca() -> Ca {
    let signature = ALGORITHMS.signature("ML-DSA-44").unwrap();
    Ca::new(signature, signature).unwrap()
}

fn options(pairs: &[(&str, &str)]) -> Result<Options, Error> {
    let mut options = Options::default();
    pairs.iter().try_for_each(|(name, value)| options.set(name, value.as_bytes()))?;
    Ok(options)
}

/// Options with a new certificate for `a.test`, and the CA's root under the name `roots`.
fn party(ca: &Ca, usage: Usage, roots: Option<&str>) -> Options {
    let kem = ALGORITHMS.key_algorithm("ML-KEM-768").unwrap();
    let identity = ca.issue(&Request::new(&["a.test"], kem).usage(usage)).unwrap();
    let mut options = options(&[("cert_pem", &identity.chain().to_pem())]).unwrap();
    options.set("key_pem", &identity.key().to_pem()).unwrap();
    if let Some(name) = roots {
        options.set(name, ca.root().to_pem().as_bytes()).unwrap();
    }
    options
}

fn carry(from: &mut Session, to: &mut Session) {
    to.receive(from.outgoing());
    from.sent(from.outgoing().len());
}

/// Runs the handshake, with a new server for each dial. Gives the last, and how many there were.
fn connect(client: &mut Session, config: &ServerConfig) -> Result<(Session, usize), Error> {
    let (mut server, mut dials) = (Session::server(config), 1);
    for _ in 0..12 {
        carry(client, &mut server);
        carry(&mut server, client);
        match client.handshake()? {
            Step::Done if server.handshake()? == Step::Done => return Ok((server, dials)),
            Step::Redial => (server, dials) = (Session::server(config), dials + 1),
            Step::Done | Step::WantRead => {}
        }
    }
    Err(Error::new(Cause::Timeout, "the handshake stands still"))
}

fn field(session: &Session, name: &str) -> Value {
    session.report().unwrap().into_iter().find(|(known, _)| *known == name).unwrap().1
}

#[test]
fn a_certificate_that_the_server_has_lost_costs_one_more_dial_and_shows_in_the_report() {
    let ca = new_ca();
    let client = Options { cache_in_memory: true, ..party(&ca, Usage::Client, Some("ca_pem")) };
    let (client, server) =
        (client.client().unwrap(), party(&ca, Usage::Server, Some("client_ca_pem")));
    let (first, restarted) = (server.server().unwrap(), server.server().unwrap());
    for (server, dials, is_named) in [(&first, 1, false), (&first, 1, true), (&restarted, 2, false)]
    {
        let mut session = Session::redialling_client(&client, "a.test").unwrap();
        assert_eq!(connect(&mut session, server).unwrap().1, dials);
        assert_eq!(field(&session, "kept_certificate"), Value::Flag(is_named));
        assert_eq!(field(&session, "kept_certificate_declined"), Value::Flag(dials == 2));
    }
}

#[test]
fn a_client_with_one_transport_gives_up_a_cached_key_on_which_the_server_hung_up() {
    let ca = new_ca();
    let client = options(&[("ca_pem", &ca.root().to_pem()), ("cache_in_memory", "true")]).unwrap();
    let (client, server) =
        (client.client().unwrap(), party(&ca, Usage::Server, None).server().unwrap());
    let protocol = || {
        let mut session = Session::client(&client, "a.test").unwrap();
        connect(&mut session, &server).unwrap();
        field(&session, "protocol").convert::<serde_json::Value>()
    };
    assert_eq!([protocol(), protocol()], ["kemtls", "kemtls-pdk"]);
    let mut cut = Session::client(&client, "a.test").unwrap();
    cut.end_input();
    assert_eq!(cut.handshake().unwrap_err().cause(), Cause::Truncated);
    assert_eq!([protocol(), protocol()], ["kemtls", "kemtls-pdk"]);
}

#[test]
fn a_server_that_checks_clients_always_has_their_chains_unless_told_to_resume() {
    let ca = new_ca();
    for resumption in [None, Some(true)] {
        let client = party(&ca, Usage::Client, Some("ca_pem")).client().unwrap();
        let server = Options { resumption, ..party(&ca, Usage::Server, Some("client_ca_pem")) };
        let server = server.server().unwrap();
        let has_chain = || {
            let mut session = Session::client(&client, "a.test").unwrap();
            let (mut served, _) = connect(&mut session, &server).unwrap();
            served.write(b"tickets go before the first data").unwrap();
            carry(&mut served, &mut session);
            served.connection().peer().unwrap().chain().is_some()
        };
        assert_eq!([has_chain(), has_chain()], [true, resumption.is_none()]);
    }
}

#[test]
fn the_roots_of_several_sources_are_all_trusted() {
    let (cas, folder) = ([new_ca(), new_ca(), new_ca()], tempfile::tempdir().unwrap());
    let file = folder.path().join("root.pem");
    fs::write(&file, cas[0].root().to_pem()).unwrap();
    let ca = vec![Source::File(file), Source::bytes(cas[1].root().leaf())];
    let client = Options { ca, ..Options::default() }.client().unwrap();
    let causes = cas.map(|ca| {
        let server = party(&ca, Usage::Server, None).server().unwrap();
        let outcome = connect(&mut Session::client(&client, "a.test").unwrap(), &server);
        outcome.err().map(|error| error.cause())
    });
    assert_eq!(causes, [None, None, Some(Cause::Untrusted)]);
}

#[test]
fn a_limit_that_is_passed_names_its_option() {
    let ca = new_ca();
    let client = options(&[("ca_pem", &ca.root().to_pem()), ("max_message_size", "2000")]).unwrap();
    let mut session = Session::client(&client.client().unwrap(), "a.test").unwrap();
    let server = party(&ca, Usage::Server, None).server().unwrap();
    let error = connect(&mut session, &server).err().unwrap();
    assert_eq!(error.cause(), Cause::TooLarge);
    assert!(error.to_string().contains("(see the option max_"), "{error}");
}

#[test]
fn an_option_that_would_have_no_effect_or_cannot_be_read_is_refused_by_name() {
    let refusal = |is_client: bool, pairs: &[(&str, &str)]| {
        let built = options(pairs).and_then(|options| match is_client {
            true => options.client().map(drop),
            false => options.server().map(drop),
        });
        built.unwrap_err().to_string()
    };
    for (is_client, pairs, start) in [
        (false, &[("ca", "root.pem")][..], "ca: a server takes"),
        (false, &[("client_ca", "")], "client_ca: the value is empty"),
        (false, &[("crl", "list.pem")], "crl: it needs client_ca"),
        (false, &[("cache", "folder")], "cache: this option is for clients"),
        (false, &[("key", "server.key")], "key: there must be one for each cert"),
        (true, &[("client_ca", "root.pem")], "client_ca: this option is for servers"),
        (true, &[("server_key", "server.pem"), ("crl", "list.pem")], "crl: it needs ca"),
        (true, &[("ca_pem", "no certificate")], "ca: "),
        (true, &[("require", "pq-kex, pq")], "require: unknown requirement \"pq\""),
        (true, &[("resumption", "no")], "resumption: \"no\" is not true or false"),
        (true, &[("max_chain", "0")], "max_chain: \"0\" is not a whole number above 0"),
        (true, &[("insecure", "true")], "an option is unknown"),
    ] {
        let refusal = refusal(is_client, pairs);
        assert!(refusal.starts_with(start), "{refusal}");
    }
}
