//! Which backend a connection goes to, and who may go there.
//!
//! The name in the hello picks a site, which fixes the client CA and the protocols on offer; the
//! protocol then picks one of its routes. All of it is decided from what the finished handshake
//! proved, so it is the same after PDK and after a resumption.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use kemtls::{Alert, Identity, Negotiated, Requirement, pki::NamePattern};

use crate::{
    Error, Problem,
    grant::Refusal,
    net::header::Version,
    plan::{CrlSource, Origin, RoutePlan, ServePlan},
    targets::Targets,
};

pub(crate) struct Routes {
    pub(crate) sites: Vec<Site>,
    /// The index in `sites` for each exact name or wildcard. `None` stands for all other names.
    indices: HashMap<Option<String>, usize>,
    allow: Vec<NamePattern>,
}

/// The routes of one server name, like a web server's virtual host.
pub(crate) struct Site {
    pub(crate) name: Option<NamePattern>,
    pub(crate) clients: Option<Clients>,
    routes: Vec<Arc<Route>>,
}

/// The files that clients are checked against.
#[derive(Clone)]
pub(crate) struct Clients {
    pub(crate) ca: PathBuf,
    pub(crate) ca_origin: Origin,
    pub(crate) crls: Vec<CrlSource>,
    pub(crate) crls_origin: Origin,
}

pub(crate) struct Route {
    /// A route without a backend echoes.
    pub(crate) backends: Option<Targets>,
    pub(crate) proxy_protocol: Option<Version>,
    /// It is empty for the site's catch-all route, which takes any other protocol.
    alpn: Vec<String>,
    allow: Vec<NamePattern>,
    /// The listener's requirements, and then the route's own.
    require: Vec<Requirement>,
    origin: Origin,
}

impl Routes {
    pub(crate) fn new(listener: &ServePlan) -> Result<Self, Error> {
        let (mut sites, mut indices) = (Vec::<Site>::new(), HashMap::new());
        for plan in listener.own_route().iter().chain(&listener.routes) {
            let clients = Clients::of(plan, listener)?;
            let route = Arc::new(Route::new(plan, listener)?);
            let names = plan.names.iter().cloned().map(Some);
            for name in names.chain(plan.names.is_empty().then_some(None)) {
                let key = name.as_ref().map(NamePattern::to_string);
                let index = *indices.entry(key).or_insert(sites.len());
                match sites.get_mut(index) {
                    Some(site) => site.add(&route, clients.as_ref(), &plan.origin)?,
                    None => {
                        let (clients, routes) = (clients.clone(), vec![route.clone()]);
                        sites.push(Site { name, clients, routes });
                    }
                }
            }
        }
        Ok(Self { sites, indices, allow: listener.allow.clone() })
    }

    /// The site that takes a hello with this name, and its index.
    pub(crate) fn site(&self, name: Option<&str>) -> Option<(usize, &Site)> {
        let find = |key: Option<String>| self.indices.get(&key);
        let exact = || find(Some(name?.into()));
        let wildcard = || find(Some(NamePattern::wildcard_for(name?)?));
        let index = *exact().or_else(wildcard).or_else(|| find(None))?;
        Some((index, self.sites.get(index)?))
    }

    /// Picks the route of a finished handshake, and applies its rules. `client` has the names in
    /// the client's certificate.
    pub(crate) fn choose(&self, agreed: &Negotiated, client: &[String]) -> Result<&Route, Refusal> {
        let name = agreed.server_name.as_deref();
        let (_, site) = self.site(name).ok_or_else(|| {
            let name = name.unwrap_or("a hello without a name (SNI)");
            Refusal::new(Alert::UNRECOGNIZED_NAME, format!("there is no route for {name}"))
        })?;
        let is_chosen = |protocol: &String| agreed.alpn.as_deref() == Some(protocol.as_bytes());
        let exact = site.routes.iter().find(|route| route.alpn.iter().any(is_chosen));
        let route = exact.or(site.catch_all()).ok_or_else(|| {
            let reason = "the client asked for no application protocol (ALPN) that has a route";
            Refusal::new(Alert::NO_APPLICATION_PROTOCOL, reason)
        })?;
        if site.clients.is_some() && agreed.client_auth.is_none() {
            let reason = "the client has shown no certificate, and one is required";
            return Err(Refusal::new(Alert::CERTIFICATE_REQUIRED, reason));
        }
        let admits = |rules: &[NamePattern]| {
            rules.is_empty()
                || rules.iter().any(|rule| client.iter().any(|name| rule.matches(name)))
        };
        if !admits(&self.allow) || !admits(&route.allow) {
            let reason = "access denied: none of the client's names is allowed";
            return Err(Refusal::new(Alert::ACCESS_DENIED, Problem::set_by("allow", reason)));
        }
        let has_classical_client = agreed.client_auth.is_some_and(|client| !client.post_quantum);
        let is_unmet = |one: &&Requirement| {
            !one.is_met_by(agreed) || **one == Requirement::PqAuthentication && has_classical_client
        };
        route.require.iter().find(is_unmet).map_or(Ok(route), |one| Err(Refusal::falls_short(*one)))
    }
}

impl Site {
    /// The protocols to offer, and whether a client with none of them is served all the same.
    /// `listener` is the listener's own list of protocols, which applies to the catch-all route.
    pub(crate) fn protocols<'a>(&'a self, listener: &'a [String]) -> (Vec<&'a String>, bool) {
        let routed = self.routes.iter().flat_map(|route| &route.alpn);
        let has_catch_all = self.catch_all().is_some();
        let protocols = routed.chain(listener.iter().filter(|_| has_catch_all));
        (protocols.collect(), has_catch_all && listener.is_empty())
    }

    /// The requirements that all its routes share, which the handshake itself can enforce.
    pub(crate) fn requirements(&self) -> impl Iterator<Item = Requirement> {
        let first = self.routes.iter().take(1).flat_map(|route| route.require.iter().copied());
        first.filter(|one| self.routes.iter().all(|route| route.require.contains(one)))
    }

    /// Whether tickets are issued. A resumption is never KEMTLS, so a client that used a ticket
    /// would be shut out of a route that requires KEMTLS.
    pub(crate) fn may_resume(&self) -> bool {
        !self.routes.iter().any(|route| route.require.contains(&Requirement::Kemtls))
    }

    /// Refuses a route whose requirements none of our certificates meets.
    pub(crate) fn check(&self, ours: &[Identity]) -> Result<(), Error> {
        let strict = self.routes.iter().filter(|route| !route.require.is_empty());
        for Route { require, origin, .. } in strict.map(|route| &**route) {
            // If no certificate has this name, the server may present any of its certificates.
            let name = self.name.as_ref().map(NamePattern::to_string).unwrap_or_default();
            let named: Vec<_> = ours.iter().filter(|one| one.is_for(&name)).collect();
            let usable = if named.is_empty() { ours.iter().collect() } else { named };
            if !usable.iter().any(|one| require.iter().all(|required| required.allows(one))) {
                let names: Vec<_> = require.iter().map(Requirement::to_string).collect();
                let problem =
                    format!("no certificate meets what is required: {}", names.join(", "));
                return Err(origin.blame("require", 0, Error::Failed(problem)));
            }
        }
        Ok(())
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
        let name = self.name.as_ref().map_or("all other names".into(), NamePattern::to_string);
        let overlaps = |other: &Arc<Route>| {
            other.alpn == route.alpn || other.alpn.iter().any(|one| route.alpn.contains(one))
        };
        if self.routes.iter().any(overlaps) {
            let problem = format!("these connections to {name} have a route already");
            return Err(origin.blame_table(Error::WrongCall(problem)));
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
    pub(crate) fn files(&self) -> (&PathBuf, &[CrlSource]) {
        (&self.ca, &self.crls)
    }

    fn of(route: &RoutePlan, listener: &ServePlan) -> Result<Option<Self>, Error> {
        // A route that names its own CA still inherits the listener's CRLs, unless it names others.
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
    fn new(plan: &RoutePlan, listener: &ServePlan) -> Result<Self, Error> {
        let origin = &plan.origin;
        if plan.forward.is_empty() != plan.echo {
            let (forward, echo) = (origin.name("forward"), origin.name("echo"));
            return Err(origin.wrong("echo", format!("give either {forward} or {echo}")));
        }
        Ok(Self {
            backends: Targets::new(&plan.forward, &listener.listen, "forward", origin)?,
            proxy_protocol: plan.proxy_protocol.or(listener.proxy_protocol),
            alpn: plan.alpn.clone(),
            allow: plan.allow.clone(),
            require: [&listener.require[..], &plan.require].concat(),
            origin: origin.clone(),
        })
    }
}
