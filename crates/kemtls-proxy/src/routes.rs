//! Which backend a connection goes to, and who may go there.
//!
//! The name in the hello picks a site, which fixes the client CA and the protocols on offer; the
//! protocol then picks one of its routes. All of it is decided from what the finished handshake
//! proved, so it is the same after PDK and after a resumption.

use std::{path::PathBuf, sync::Arc};

use kemtls::{Alert, Negotiated};

use crate::{
    Error,
    file::Origin,
    net::{Endpoint, header::Version},
    options::{RouteOptions, ServeOptions},
    pattern::Pattern,
};

pub(crate) struct Routes {
    /// Exact names, then wildcards, then the site for every other hello, if there is one.
    pub(crate) sites: Vec<Site>,
    allow: Vec<Pattern>,
}

pub(crate) struct Site {
    pub(crate) name: Option<Pattern>,
    pub(crate) clients: Option<Clients>,
    routes: Vec<Arc<Route>>,
}

/// The files that clients are checked against.
#[derive(Clone)]
pub(crate) struct Clients {
    pub(crate) ca: PathBuf,
    pub(crate) ca_origin: Origin,
    pub(crate) crls: Vec<PathBuf>,
    pub(crate) crls_origin: Origin,
}

pub(crate) struct Route {
    /// Without one, the route echoes.
    pub(crate) backend: Option<Endpoint>,
    pub(crate) proxy_protocol: Option<Version>,
    /// Empty for the route that takes what no other does.
    alpn: Vec<String>,
    allow: Vec<Pattern>,
}

/// Why a client that completed its handshake goes nowhere.
pub(crate) struct Refusal {
    pub(crate) alert: Alert,
    pub(crate) reason: String,
}

impl Routes {
    pub(crate) fn new(listener: &ServeOptions) -> Result<Self, Error> {
        let own = RouteOptions {
            forward: listener.forward.clone(),
            echo: listener.echo,
            origin: listener.origin.clone(),
            ..RouteOptions::default()
        };
        let has_own = own.forward.is_some() || own.echo || listener.routes.is_empty();
        let mut sites: Vec<Site> = Vec::new();
        for options in has_own.then_some(&own).into_iter().chain(&listener.routes) {
            let clients = Clients::of(options, listener)?;
            let route = Arc::new(Route::new(options, listener)?);
            let names = options.names.iter().cloned().map(Some);
            for name in names.chain(options.names.is_empty().then_some(None)) {
                match sites.iter_mut().find(|site| site.name == name) {
                    Some(site) => site.add(&route, clients.as_ref(), &options.origin)?,
                    None => {
                        let (clients, routes) = (clients.clone(), vec![route.clone()]);
                        sites.push(Site { name, clients, routes });
                    }
                }
            }
        }
        sites.sort_by_key(|site| site.name.as_ref().map_or(2, |name| u8::from(name.is_wildcard())));
        Ok(Self { sites, allow: listener.allow.clone() })
    }

    /// `client` has the names in the client's certificate.
    pub(crate) fn choose(&self, agreed: &Negotiated, client: &[String]) -> Result<&Route, Refusal> {
        let refusal = |alert, reason| Refusal { alert, reason };
        let name = agreed.server_name.as_deref();
        let site = self.sites.iter().find(|site| site.takes(name)).ok_or_else(|| {
            let name = name.map_or("a hello without a name (SNI)".into(), str::to_owned);
            refusal(Alert::UNRECOGNIZED_NAME, format!("there is no route for {name}"))
        })?;
        let is_chosen = |protocol: &String| agreed.alpn.as_deref() == Some(protocol.as_bytes());
        let exact = site.routes.iter().find(|route| route.alpn.iter().any(is_chosen));
        let route = exact.or(site.catch_all()).ok_or_else(|| {
            let reason = "the client asked for no application protocol (ALPN) that has a route";
            refusal(Alert::NO_APPLICATION_PROTOCOL, reason.into())
        })?;
        let admits = |rules: &[Pattern]| {
            rules.is_empty()
                || rules.iter().any(|rule| client.iter().any(|name| rule.matches(name)))
        };
        let lacks_certificate = site.clients.is_some() && agreed.client_auth.is_none();
        if lacks_certificate || !admits(&self.allow) || !admits(&route.allow) {
            let reason = "access denied: none of the client's names is allowed (set by allow)";
            return Err(refusal(Alert::ACCESS_DENIED, reason.into()));
        }
        Ok(route)
    }
}

impl Site {
    /// The protocols to offer, and whether a client with none of them is served all the same.
    /// `listener`'s own list is for the route that has none.
    pub(crate) fn protocols<'a>(&'a self, listener: &'a [String]) -> (Vec<&'a String>, bool) {
        let routed = self.routes.iter().flat_map(|route| &route.alpn);
        let has_catch_all = self.catch_all().is_some();
        let protocols = routed.chain(listener.iter().filter(|_| has_catch_all));
        (protocols.collect(), has_catch_all && listener.is_empty())
    }

    fn takes(&self, name: Option<&str>) -> bool {
        self.name.as_ref().is_none_or(|pattern| name.is_some_and(|name| pattern.matches(name)))
    }

    fn catch_all(&self) -> Option<&Arc<Route>> {
        self.routes.iter().find(|route| route.alpn.is_empty())
    }

    fn add(
        &mut self,
        route: &Arc<Route>,
        clients: Option<&Clients>,
        origin: &Origin,
    ) -> Result<(), Error> {
        let name = self.name.as_ref().map_or("all other names".into(), Pattern::to_string);
        let overlaps = |other: &Arc<Route>| {
            other.alpn == route.alpn || other.alpn.iter().any(|one| route.alpn.contains(one))
        };
        if self.routes.iter().any(overlaps) {
            let problem = format!("these connections to {name} have a route already");
            return Err(origin.blame_all(Error::WrongCall(problem)));
        }
        if self.clients.as_ref().map(Clients::files) != clients.map(Clients::files) {
            let problem = format!(
                "all routes for {name} need the same `client-ca` and `crl`, since the name alone \
                 decides which certificate is asked for"
            );
            return Err(origin.wrong("client-ca", problem));
        }
        self.routes.push(route.clone());
        Ok(())
    }
}

impl Clients {
    pub(crate) fn files(&self) -> (&PathBuf, &[PathBuf]) {
        (&self.ca, &self.crls)
    }

    fn of(route: &RouteOptions, listener: &ServeOptions) -> Result<Option<Self>, Error> {
        // A listener's lists are not dropped by a route that names a CA and forgets them.
        let (crls, crls_origin) = match route.crl.as_slice() {
            [] => (&listener.tls.crl, &listener.origin),
            _ => (&route.crl, &route.origin),
        };
        let cas = [(&route.client_ca, &route.origin), (&listener.client_ca, &listener.origin)];
        if let Some((Some(ca), ca_origin)) = cas.into_iter().find(|(ca, _)| ca.is_some()) {
            let (ca, ca_origin) = (ca.clone(), ca_origin.clone());
            let (crls, crls_origin) = (crls.clone(), crls_origin.clone());
            return Ok(Some(Self { ca, ca_origin, crls, crls_origin }));
        }
        let rules = [
            (route.allow.is_empty(), "allow", &route.origin),
            (listener.allow.is_empty(), "allow", &listener.origin),
            (crls.is_empty(), "crl", crls_origin),
        ];
        let Some((_, key, origin)) = rules.into_iter().find(|(is_absent, ..)| !is_absent) else {
            return Ok(None);
        };
        let (option, ca) = (origin.name(key), origin.name("client-ca"));
        Err(origin.wrong(key, format!("{option} needs {ca}, or clients show no certificate")))
    }
}

impl Route {
    fn new(options: &RouteOptions, listener: &ServeOptions) -> Result<Self, Error> {
        let origin = &options.origin;
        if options.forward.is_some() == options.echo {
            let (forward, echo) = (origin.name("forward"), origin.name("echo"));
            return Err(origin.wrong("echo", format!("give either {forward} or {echo}")));
        }
        Ok(Self {
            backend: options.forward.clone(),
            proxy_protocol: options.proxy_protocol.or(listener.proxy_protocol),
            alpn: options.alpn.clone(),
            allow: options.allow.clone(),
        })
    }
}
