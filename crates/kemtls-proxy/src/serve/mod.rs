//! A TLS listener: its configurations, made from the files.

mod challenge;
mod connection;
mod kept;

use std::{collections::HashMap, time::Instant};

use kemtls::{
    Builder, Identity, KeptCertificates, Negotiated, Peer, ServerConfig, TicketKeys, TrustStore,
    algorithms::KeyAlgorithm, pki::Usage,
};

use self::challenge::Challenges;
use crate::{
    Error,
    grant::Refusal,
    load::{Loader, OwnCertificate, Vetted},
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
    material: Material,
    /// The certificates that it has got by ACME, if it gets any.
    stored: Option<Vec<OwnCertificate>>,
    routes: Routes,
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

/// What the operator's files hold.
#[derive(Clone)]
struct Material {
    identities: Vec<Identity>,
    previous: Vec<Identity>,
    ticket_keys: TicketKeys,
    /// The ticket keys of a listener without a file of them. They outlive reloads and upgrades.
    own_ticket_keys: TicketKeys,
    /// The roots for the clients of each site.
    roots: Vec<Option<TrustStore>>,
    /// The clients' chains. Those that handshakes have left outlive reloads.
    kept: KeptCertificates,
    vetted: Vetted,
}

impl Server {
    pub(crate) fn load(
        plan: &ServePlan,
        earlier: Option<&Self>,
        loader: &mut Loader<'_>,
    ) -> Result<Self, Error> {
        let origin = &plan.origin;
        if plan.tls.cert.is_empty() && plan.acme.is_none() {
            let [cert, key, acme] = ["cert", "key", "acme-directory"].map(|key| origin.name(key));
            let problem = format!(
                "a server needs {cert} and {key}; `kemtls ca issue` makes them, or {acme} gets them"
            );
            return Err(origin.wrong("cert", problem));
        }
        let routes = Routes::new(plan)?;
        plan.tls.check_message_size(Usage::Server, &plan.require, origin)?;
        let identities = plan.tls.identities(Usage::Server, origin, loader)?;
        let stored = plan.acme.as_ref().map(|acme| loader.stored(acme, origin)).transpose()?;
        let own_ticket_keys =
            earlier.map_or_else(TicketKeys::new, |it| it.own_ticket_keys().clone());
        let ticket_keys = match &plan.ticket_keys {
            Some(file) => TicketKeys::load_with(file, loader.options)
                .map_err(|why| origin.blame("ticket-keys", 0, why))?,
            None => own_ticket_keys.clone(),
        };
        let (previous, roots) = (load_previous(plan, loader)?, load_roots(&routes, loader)?);
        let material = Material {
            identities,
            previous,
            ticket_keys,
            own_ticket_keys,
            kept: kept::load(plan, earlier.map(|it| &it.material.kept), &routes, &roots, loader)?,
            roots,
            vetted: loader.take_vetted(),
        };
        Self::new(plan, routes, material, stored, earlier, loader)
    }

    /// The same server with other certificates from ACME, or `None` if it has just these.
    pub(crate) fn with_stored(
        &self,
        plan: &ServePlan,
        stored: &[OwnCertificate],
        loader: &Loader<'_>,
    ) -> Result<Option<Self>, Error> {
        let chains: Vec<_> = stored.iter().map(|own| own.identity.chain()).collect();
        if self.stored.iter().flatten().map(|own| own.identity.chain()).eq(chains.iter().copied()) {
            return Ok(None);
        }
        for roots in self.material.roots.iter().flatten() {
            // A list that this shows to be forged refuses peers, and is no reason to let ours expire.
            let _ = roots.learn_issuers(&chains);
        }
        let (routes, material) = (Routes::new(plan)?, self.material.clone());
        Self::new(plan, routes, material, Some(stored.into()), Some(self), loader).map(Some)
    }

    fn new(
        plan: &ServePlan,
        routes: Routes,
        material: Material,
        stored: Option<Vec<OwnCertificate>>,
        earlier: Option<&Self>,
        loader: &Loader<'_>,
    ) -> Result<Self, Error> {
        let (mut identities, mut vetted) = (material.identities.clone(), material.vetted.clone());
        identities.extend(stored.iter().flatten().map(|own| own.identity.clone()));
        vetted.certificates.extend(stored.iter().flatten().cloned());
        let waits_because = waits_because(plan, &routes, &identities, earlier)?;
        let (config, with_retired_keys) = if waits_because.is_some() {
            let builder = plan.tls.apply(ServerConfig::builder(), loader);
            (finish(builder, plan, false, loader)?, None)
        } else {
            let current =
                identities.iter().cloned().fold(ServerConfig::builder(), Builder::identity);
            let config = material.build(plan, &routes, current, &material.previous, loader)?;
            match earlier.and_then(|earlier| earlier.retire(&identities, plan)) {
                Some(retired) => {
                    let current = ServerConfig::builder().identities_of(&config);
                    let both =
                        material.build(plan, &routes, current, &retired.identities, loader)?;
                    (config, Some((both, retired)))
                }
                None => (config, None),
            }
        };

        let groups = plan.tls.named_groups();
        let retired = with_retired_keys.iter().flat_map(|(_, retired)| &retired.identities);
        let keys: Vec<_> = identities.iter().chain(&material.previous).chain(retired).collect();
        let pq_authentication = Coverage::of(keys.iter().map(|one| one.is_post_quantum()));
        let access = Access {
            side: Usage::Server,
            requirements: routes.sites.iter().map(|site| site.requirements().collect()).collect(),
            has_unchecked_peers: routes.sites.iter().any(|site| site.clients.is_none()),
        };
        let mut status = Status::new(&groups, pq_authentication, access, vetted);
        status.waits_because = waits_because;
        Ok(Self {
            status,
            config,
            with_retired_keys,
            identities,
            material,
            stored,
            routes,
            balancers: plan.accept_proxy_protocol.clone(),
            timeouts: plan.tls.timeouts(plan.forwarding),
        })
    }

    /// Whether a client that an earlier service admitted may stay.
    pub(crate) fn review(&self, agreed: &Negotiated, client: Option<&Peer>) -> Result<(), Refusal> {
        let site = self.routes.site(agreed.server_name.as_deref());
        let roots = site.and_then(|(index, _)| self.material.roots.get(index)?.as_ref());
        if let Some((client, roots)) = client.zip(roots) {
            Refusal::unless_trusted(client.standing(roots, Usage::Client), "client")?;
        }
        self.routes.choose(agreed, client.map_or(&[], Peer::names)).map(drop)
    }

    pub(crate) fn own_ticket_keys(&self) -> &TicketKeys {
        &self.material.own_ticket_keys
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

impl Material {
    /// `identities` is a builder with our certificates and nothing else. All sites share them.
    fn build(
        &self,
        plan: &ServePlan,
        routes: &Routes,
        identities: Builder<ServerConfig>,
        previous: &[Identity],
        loader: &Loader<'_>,
    ) -> Result<ServerConfig, Error> {
        let blame = |error| plan.origin.blame_table(error);
        let identities = previous.iter().cloned().fold(identities, Builder::previous_identity);
        let identities = identities.build().map_err(blame)?;
        let for_site = |site: Option<(&Site, &Option<TrustStore>)>| {
            let builder = plan.tls.apply(ServerConfig::builder(), loader);
            let builder = builder.identities_of(&identities).ticket_keys(self.ticket_keys.clone());
            let Some((site, roots)) = site else { return builder.resumption(false) };
            let (protocols, takes_others) = site.protocols(&plan.tls.alpn);
            let builder = builder.alpn(protocols).allow_other_alpn(takes_others);
            let builder = site.requirements().fold(builder, Builder::require);
            let builder = builder.resumption(site.may_resume());
            let builder = builder.kept_certificates(self.kept.clone());
            roots.iter().cloned().fold(builder, Builder::require_client_auth)
        };
        let sites = routes.sites.iter().zip(&self.roots);
        let mut builder = for_site(sites.clone().find(|(site, _)| site.name.is_none()));
        for site in sites {
            if let Some(name) = &site.0.name {
                let config = for_site(Some(site)).build().map_err(blame)?;
                builder = builder.for_name(&name.to_string(), config);
            }
        }
        finish(builder, plan, true, loader)
    }
}

/// Builds the configuration that sees each hello first. `is_ready` says whether it serves clients.
fn finish(
    mut builder: Builder<ServerConfig>,
    plan: &ServePlan,
    is_ready: bool,
    loader: &Loader<'_>,
) -> Result<ServerConfig, Error> {
    if let Some(acme) = &plan.acme {
        let (agent, state) = (loader.agent.clone(), acme.state.clone());
        builder = builder.resolver(Challenges { agent, state, is_ready });
    }
    builder.build().map_err(|error| plan.origin.blame_table(error))
}

/// Why these certificates cannot serve the routes, if ACME may yet mend that. Such a listener must
/// run to get any, but one that serves clients never goes back to waiting.
fn waits_because(
    plan: &ServePlan,
    routes: &Routes,
    identities: &[Identity],
    earlier: Option<&Server>,
) -> Result<Option<String>, Error> {
    let is_serving = earlier.is_some_and(|server| server.status.waits_because.is_none());
    let checked = routes.sites.iter().try_for_each(|site| site.check(identities));
    let lack = match (&plan.acme, checked) {
        (Some(acme), _) if identities.is_empty() => {
            format!("{} has no certificate yet", acme.state.display())
        }
        (Some(_), Err(error)) if !is_serving => error.to_string(),
        (_, checked) => return checked.map(|()| None),
    };
    if is_serving {
        let advice = format!("keep {} until the CA has issued one", plan.origin.name("cert"));
        return Err(plan.origin.blame("acme-state", 0, Error::Failed(format!("{lack}; {advice}"))));
    }
    Ok(Some(format!("no client is served until the CA has issued: {lack}")))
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
fn load_roots(routes: &Routes, loader: &mut Loader<'_>) -> Result<Vec<Option<TrustStore>>, Error> {
    let (mut sites, mut loaded) = (Vec::new(), HashMap::new());
    for site in &routes.sites {
        if let Some(clients) = site.clients.as_ref().filter(|it| !loaded.contains_key(&it.files()))
        {
            let roots = TrustStore::load_with(&clients.ca, loader.options);
            let roots = roots.map_err(|why| clients.ca_origin.blame("client-ca", 0, why))?;
            let roots = loader.revoking(roots, &clients.crls, &clients.crls_origin)?;
            loaded.insert(clients.files(), roots);
        }
        sites.push(site.clients.as_ref().and_then(|it| loaded.get(&it.files()).cloned()));
    }
    Ok(sites)
}

fn is_kem(identity: &Identity) -> bool {
    matches!(identity.key().algorithm(), KeyAlgorithm::Kem(_))
}
