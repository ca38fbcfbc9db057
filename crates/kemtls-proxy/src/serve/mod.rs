//! A TLS listener: its configurations, made from the files.

mod connection;

use std::time::Instant;

use kemtls::{
    Builder, Identity, ServerConfig, TicketKeys, TrustStore, algorithms::KeyAlgorithm, pki::Usage,
};

use crate::{
    Error,
    load::Loader,
    net::Network,
    options::ServeOptions,
    relay::Timeouts,
    routes::{Routes, Site},
    service::is_quick,
    status::{Share, Status},
};

pub(crate) struct Server {
    pub(crate) status: Status,
    config: ServerConfig,
    /// The same with the KEM keys that a reload replaced, for as long as they may be used.
    lenient: Option<(ServerConfig, Retired)>,
    identities: Vec<Identity>,
    /// Kept across reloads, unless a file has the keys.
    own_ticket_keys: TicketKeys,
    routes: Routes,
    balancers: Vec<Network>,
    timeouts: Timeouts,
    /// A handshake can take so long that data should not wait behind it.
    is_slow: bool,
}

#[derive(Clone)]
struct Retired {
    identities: Vec<Identity>,
    since: Instant,
    until: Instant,
}

/// What the files hold.
struct Material<'a> {
    options: &'a ServeOptions,
    identities: &'a [Identity],
    previous: Vec<Identity>,
    ticket_keys: TicketKeys,
    sites: Vec<(&'a Site, Option<TrustStore>)>,
}

impl Server {
    pub(crate) fn load(
        options: &ServeOptions,
        earlier: Option<&Self>,
        loader: &mut Loader<'_>,
    ) -> Result<Self, Error> {
        let origin = &options.origin;
        if options.tls.cert.is_empty() {
            let [cert, key] = ["cert", "key"].map(|key| origin.name(key));
            let problem = format!("a server needs {cert} and {key}; `kemtls ca issue` makes them");
            return Err(origin.wrong("cert", problem));
        }
        let routes = Routes::new(options)?;
        let identities = options.tls.identities(Usage::Server, origin, loader)?;
        let own_ticket_keys = earlier.map_or_else(TicketKeys::new, |it| it.own_ticket_keys.clone());
        let ticket_keys = match &options.ticket_keys {
            Some(file) => TicketKeys::load_with(file, loader.options)
                .map_err(|why| origin.blame("ticket-keys", 0, why))?,
            None => own_ticket_keys.clone(),
        };
        let material = Material {
            options,
            identities: &identities,
            previous: load_previous(options, loader)?,
            ticket_keys,
            sites: load_roots(&routes, loader)?,
        };
        let config = material.build(&[], loader)?;
        let lenient = match earlier.and_then(|earlier| earlier.retire(&identities, options)) {
            Some(retired) => Some((material.build(&retired.identities, loader)?, retired)),
            None => None,
        };

        let groups = options.tls.groups()?;
        let retired = lenient.iter().flat_map(|(_, retired)| &retired.identities);
        let keys: Vec<_> = identities.iter().chain(&material.previous).chain(retired).collect();
        // A client chooses its chain's algorithms, and so what checking it costs.
        let is_slow = routes.sites.iter().any(|site| site.clients.is_some())
            || !groups.iter().copied().all(is_quick)
            || !keys.iter().all(|one| is_quick(one.key().algorithm().info()));
        let pq_authentication = Share::of(keys.iter().map(|one| one.is_post_quantum()));
        let ways_in = material.sites.iter().map(|(_, roots)| roots.as_ref());
        Ok(Self {
            status: Status::new(&groups, pq_authentication, &identities, ways_in),
            config,
            lenient,
            identities,
            own_ticket_keys,
            routes,
            balancers: options.accept_proxy_protocol.clone(),
            timeouts: options.timeouts(),
            is_slow,
        })
    }

    fn config(&self) -> &ServerConfig {
        match &self.lenient {
            Some((config, retired)) if Instant::now() < retired.until => config,
            _ => &self.config,
        }
    }

    /// Our KEM keys that are not among `successors`, or else those that we were keeping.
    fn retire(&self, successors: &[Identity], options: &ServeOptions) -> Option<Retired> {
        let grace = options.keep_previous_key?;
        let replaced = |identities: &[Identity], since: Instant| {
            let is_gone = |old: &&Identity| {
                is_kem(old) && successors.iter().all(|new| new.public_key() != old.public_key())
            };
            let identities: Vec<_> = identities.iter().filter(is_gone).cloned().collect();
            let until = since + grace;
            let is_needed = !identities.is_empty() && Instant::now() < until;
            is_needed.then_some(Retired { identities, since, until })
        };
        replaced(&self.identities, Instant::now()).or_else(|| {
            let (_, kept) = self.lenient.as_ref()?;
            replaced(&kept.identities, kept.since)
        })
    }
}

impl Material<'_> {
    fn build(&self, retired: &[Identity], loader: &Loader<'_>) -> Result<ServerConfig, Error> {
        let for_site = |site: Option<&(&Site, Option<TrustStore>)>| {
            let builder = self.options.tls.apply(ServerConfig::builder(), self.identities, loader);
            let previous = self.previous.iter().chain(retired).cloned();
            let builder = previous.fold(builder, Builder::previous_identity);
            let builder = builder.ticket_keys(self.ticket_keys.clone());
            let Some((site, roots)) = site else { return builder.resumption(false) };
            let (protocols, takes_others) = site.protocols(&self.options.tls.alpn);
            let builder = builder.alpn(protocols).allow_other_alpn(takes_others);
            roots.iter().cloned().fold(builder, Builder::require_client_auth)
        };
        let blame = |error| self.options.origin.blame_all(error);
        let mut builder = for_site(self.sites.iter().find(|(site, _)| site.name.is_none()));
        for site in &self.sites {
            if let Some(name) = &site.0.name {
                let config = for_site(Some(site)).build().map_err(blame)?;
                builder = builder.for_name(&name.to_string(), config);
            }
        }
        builder.build().map_err(blame)
    }
}

fn load_previous(options: &ServeOptions, loader: &Loader<'_>) -> Result<Vec<Identity>, Error> {
    let ServeOptions { previous_cert: certs, previous_key: keys, origin, tls, .. } = options;
    let previous = tls.pairs(("previous-cert", certs), ("previous-key", keys), origin, loader)?;
    let mut files = previous.iter().zip(certs).enumerate();
    if let Some((index, (_, file))) = files.find(|(_, (identity, _))| !is_kem(identity)) {
        let problem = format!("{} has a signing key, and PDK needs a KEM key", file.display());
        return Err(origin.blame("previous-cert", index, Error::Failed(problem)));
    }
    Ok(previous)
}

/// Each site with the roots for its clients. Sites with the same files share one reading.
fn load_roots<'a>(
    routes: &'a Routes,
    loader: &mut Loader<'_>,
) -> Result<Vec<(&'a Site, Option<TrustStore>)>, Error> {
    let mut sites: Vec<(&Site, Option<TrustStore>)> = Vec::new();
    for site in &routes.sites {
        let Some(clients) = &site.clients else {
            sites.push((site, None));
            continue;
        };
        let same = sites.iter().find(|(other, _)| {
            other.clients.as_ref().is_some_and(|other| other.files() == clients.files())
        });
        let roots = match same {
            Some((_, roots)) => roots.clone(),
            None => {
                let roots = TrustStore::load_with(&clients.ca, loader.options);
                let roots = roots.map_err(|why| clients.ca_origin.blame("client-ca", 0, why))?;
                Some(loader.revoking(roots, &clients.crls, &clients.crls_origin)?)
            }
        };
        sites.push((site, roots));
    }
    Ok(sites)
}

fn is_kem(identity: &Identity) -> bool {
    matches!(identity.key().algorithm(), KeyAlgorithm::Kem(_))
}
