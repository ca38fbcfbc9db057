//! A TLS listener: its configurations, made from the files.

mod connection;

use std::{collections::HashMap, time::Instant};

use kemtls::{
    Builder, Identity, Negotiated, Peer, ServerConfig, TicketKeys, TrustStore,
    algorithms::KeyAlgorithm, pki::Usage,
};

use crate::{
    Error,
    grant::Refusal,
    load::Loader,
    net::Network,
    plan::ServePlan,
    relay::Timeouts,
    routes::{Routes, Site},
    status::{Access, Coverage, Status},
};

pub(crate) struct Server {
    pub(crate) status: Status,
    config: ServerConfig,
    /// A configuration that also accepts the KEM keys that a reload replaced, until they expire.
    with_retired_keys: Option<(ServerConfig, Retired)>,
    identities: Vec<Identity>,
    /// The ticket keys of a listener without a file of them. They outlive reloads and upgrades.
    pub(crate) own_ticket_keys: TicketKeys,
    routes: Routes,
    /// The roots for the clients of each of its sites.
    roots: Vec<Option<TrustStore>>,
    balancers: Vec<Network>,
    timeouts: Timeouts,
}

/// KEM keys that a reload replaced, and that `keep-previous-key` keeps good for PDK for a while.
#[derive(Clone)]
struct Retired {
    identities: Vec<Identity>,
    since: Instant,
    until: Instant,
}

/// What the files hold.
struct Material<'a> {
    plan: &'a ServePlan,
    ticket_keys: TicketKeys,
    sites: Vec<(&'a Site, Option<TrustStore>)>,
}

impl Server {
    pub(crate) fn load(
        plan: &ServePlan,
        earlier: Option<&Self>,
        loader: &mut Loader<'_>,
    ) -> Result<Self, Error> {
        let origin = &plan.origin;
        if plan.tls.cert.is_empty() {
            let [cert, key] = ["cert", "key"].map(|key| origin.name(key));
            let problem = format!("a server needs {cert} and {key}; `kemtls ca issue` makes them");
            return Err(origin.wrong("cert", problem));
        }
        let routes = Routes::new(plan)?;
        plan.tls.check_message_size(Usage::Server, &plan.require, origin)?;
        let identities = plan.tls.identities(Usage::Server, origin, loader)?;
        let own_ticket_keys = earlier.map_or_else(TicketKeys::new, |it| it.own_ticket_keys.clone());
        let ticket_keys = match &plan.ticket_keys {
            Some(file) => TicketKeys::load_with(file, loader.options)
                .map_err(|why| origin.blame("ticket-keys", 0, why))?,
            None => own_ticket_keys.clone(),
        };
        routes.sites.iter().try_for_each(|site| site.check(&identities))?;
        let previous = load_previous(plan, loader)?;
        let material = Material { plan, ticket_keys, sites: load_roots(&routes, loader)? };
        let current = identities.iter().cloned().fold(ServerConfig::builder(), Builder::identity);
        let config = material.build(current, &previous, loader)?;
        let with_retired_keys = match earlier.and_then(|earlier| earlier.retire(&identities, plan))
        {
            Some(retired) => {
                let current = ServerConfig::builder().identities_of(&config);
                Some((material.build(current, &retired.identities, loader)?, retired))
            }
            None => None,
        };

        let groups = plan.tls.named_groups();
        let retired = with_retired_keys.iter().flat_map(|(_, retired)| &retired.identities);
        let keys: Vec<_> = identities.iter().chain(&previous).chain(retired).collect();
        let pq_authentication = Coverage::of(keys.iter().map(|one| one.is_post_quantum()));
        let access = Access {
            side: Usage::Server,
            requirements: routes.sites.iter().map(|site| site.requirements().collect()).collect(),
            has_unchecked_peers: routes.sites.iter().any(|site| site.clients.is_none()),
        };
        Ok(Self {
            status: Status::new(&groups, pq_authentication, access, loader.take_vetted()),
            roots: material.sites.into_iter().map(|(_, roots)| roots).collect(),
            config,
            with_retired_keys,
            identities,
            own_ticket_keys,
            routes,
            balancers: plan.accept_proxy_protocol.clone(),
            timeouts: plan.tls.timeouts(plan.forwarding),
        })
    }

    /// Whether a client that an earlier service admitted may stay.
    pub(crate) fn review(&self, agreed: &Negotiated, client: Option<&Peer>) -> Result<(), Refusal> {
        let site = self.routes.site(agreed.server_name.as_deref());
        let roots = site.and_then(|(index, _)| self.roots.get(index)?.as_ref());
        if let Some((client, roots)) = client.zip(roots) {
            Refusal::unless_trusted(client.standing(roots), "client")?;
        }
        self.routes.choose(agreed, client.map_or(&[], Peer::names)).map(drop)
    }

    fn config(&self) -> &ServerConfig {
        match &self.with_retired_keys {
            Some((config, retired)) if Instant::now() < retired.until => config,
            _ => &self.config,
        }
    }

    /// The KEM keys that a reload to `successors` replaces. If it replaces none, those of an
    /// earlier reload are kept for the rest of their time.
    fn retire(&self, successors: &[Identity], plan: &ServePlan) -> Option<Retired> {
        let grace = plan.keep_previous_key?;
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
            let (_, kept) = self.with_retired_keys.as_ref()?;
            replaced(&kept.identities, kept.since)
        })
    }
}

impl Material<'_> {
    /// `identities` is a builder with our certificates and nothing else. All sites share them.
    fn build(
        &self,
        identities: Builder<ServerConfig>,
        previous: &[Identity],
        loader: &Loader<'_>,
    ) -> Result<ServerConfig, Error> {
        let blame = |error| self.plan.origin.blame_table(error);
        let identities = previous.iter().cloned().fold(identities, Builder::previous_identity);
        let identities = identities.build().map_err(blame)?;
        let for_site = |site: Option<&(&Site, Option<TrustStore>)>| {
            let builder = self.plan.tls.apply(ServerConfig::builder(), loader);
            let builder = builder.identities_of(&identities).ticket_keys(self.ticket_keys.clone());
            let Some((site, roots)) = site else { return builder.resumption(false) };
            let (protocols, takes_others) = site.protocols(&self.plan.tls.alpn);
            let builder = builder.alpn(protocols).allow_other_alpn(takes_others);
            let builder = site.requirements().fold(builder, Builder::require);
            let builder = builder.resumption(site.may_resume());
            roots.iter().cloned().fold(builder, Builder::require_client_auth)
        };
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

fn load_previous(plan: &ServePlan, loader: &Loader<'_>) -> Result<Vec<Identity>, Error> {
    let ServePlan { previous_cert: certs, previous_key: keys, origin, tls, .. } = plan;
    let previous = tls.pairs(("previous-cert", certs), ("previous-key", keys), origin, loader)?;
    let mut files = previous.iter().zip(certs).enumerate();
    if let Some((index, (_, file))) = files.find(|(_, (identity, _))| !is_kem(identity)) {
        let problem = format!("{} has a signing key, and PDK needs a KEM key", file.display());
        return Err(origin.blame("previous-cert", index, Error::Failed(problem)));
    }
    Ok(previous)
}

/// Loads the roots for each site's clients. Sites with the same files share one reading.
fn load_roots<'a>(
    routes: &'a Routes,
    loader: &mut Loader<'_>,
) -> Result<Vec<(&'a Site, Option<TrustStore>)>, Error> {
    let (mut sites, mut loaded) = (Vec::new(), HashMap::new());
    for site in &routes.sites {
        if let Some(clients) = site.clients.as_ref().filter(|it| !loaded.contains_key(&it.files()))
        {
            let roots = TrustStore::load_with(&clients.ca, loader.options);
            let roots = roots.map_err(|why| clients.ca_origin.blame("client-ca", 0, why))?;
            let roots = loader.revoking(roots, &clients.crls, &clients.crls_origin)?;
            loaded.insert(clients.files(), roots);
        }
        sites.push((site, site.clients.as_ref().and_then(|it| loaded.get(&it.files()).cloned())));
    }
    Ok(sites)
}

fn is_kem(identity: &Identity) -> bool {
    matches!(identity.key().algorithm(), KeyAlgorithm::Kem(_))
}
