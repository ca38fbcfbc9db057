//! The cases. Each is written once, for a pair: one of our stacks in one role, and a stock stack
//! in the other.

mod algorithms;
mod authority;
mod certificates;
mod fallback;
mod negotiation;
mod records;
mod sessions;

use anyhow::Result;
use kemtls::{ALGORITHMS, algorithms::Group};

use crate::{
    meeting::{Party, Visit, meet},
    pki::{CLIENT, Credential, Pki, SERVER},
    stack::{Feature, Role, Setup, Stack},
};

/// The algorithm of keys and CAs where it does not matter. Every stack has it, TLS 1.2 too.
const USUAL: &str = "ECDSA-P256";

pub struct Case<'a> {
    pub peer: &'static str,
    pub name: String,
    pub check: Box<dyn Fn() -> Result<()> + Sync + 'a>,
}

pub fn all<'a>(pki: &'a Pki, ours: [&'a dyn Stack; 2], stock: [&'a dyn Stack; 3]) -> Vec<Case<'a>> {
    let mut cases = certificates::without_connections(pki);
    cases.extend(authority::all(pki));
    for stock in stock {
        for (ours, role) in
            ours.iter().flat_map(|&ours| [(ours, Role::Client), (ours, Role::Server)])
        {
            let mut list = List { pair: Pair { pki, ours, stock, role }, cases: &mut cases };
            algorithms::add(&mut list);
            negotiation::add(&mut list);
            certificates::add(&mut list);
            sessions::add(&mut list);
            records::add(&mut list);
            fallback::add(&mut list);
        }
    }
    cases
}

/// Collects the cases of one pair.
struct List<'a, 'b> {
    pair: Pair<'a>,
    cases: &'b mut Vec<Case<'a>>,
}

impl<'a> List<'a, '_> {
    fn add(&mut self, sentence: &str, check: impl Fn(Plan<'a>) -> Result<()> + Sync + 'a) {
        let pair = self.pair;
        let (peer, ours, role) = (pair.stock.name(), pair.ours.name(), pair.role);
        let name = format!("{peer}, our {ours} as {role}: {sentence}");
        self.cases.push(Case { peer, name, check: Box::new(move || check(Plan::new(pair)?)) });
    }
}

/// Adds functions as cases, under their own names.
macro_rules! cases {
    ($list:expr, $($function:ident),+ $(,)?) => {{
        $($list.add(&stringify!($function).replace('_', " "), $function);)+
    }};
}
use cases;

#[derive(Clone, Copy)]
struct Pair<'a> {
    pki: &'a Pki,
    ours: &'a dyn Stack,
    stock: &'a dyn Stack,
    /// Our role.
    role: Role,
}

impl<'a> Pair<'a> {
    fn stack(&self, role: Role) -> &'a dyn Stack {
        if role == self.role { self.ours } else { self.stock }
    }

    fn both_have(&self, feature: impl Fn(Role) -> Feature) -> bool {
        [Role::Client, Role::Server].into_iter().all(|role| self.stack(role).has(feature(role)))
    }
}

/// A pair with its settings. It starts from each stack's defaults and a server certificate.
struct Plan<'a> {
    pair: Pair<'a>,
    client: Setup,
    server: Setup,
}

impl<'a> Plan<'a> {
    fn new(pair: Pair<'a>) -> Result<Self> {
        let mut plan = Self { pair, client: Setup::default(), server: Setup::default() };
        plan.certify(Role::Server, USUAL)?;
        Ok(plan)
    }

    fn setup(&mut self, role: Role) -> &mut Setup {
        role.pick(&mut self.client, &mut self.server)
    }

    fn ours(&mut self) -> &mut Setup {
        self.setup(self.pair.role)
    }

    fn stock(&mut self) -> &mut Setup {
        self.setup(self.pair.role.other())
    }

    /// Gives `role` a chain that is of this algorithm throughout.
    fn certify(&mut self, role: Role, algorithm: &str) -> Result<()> {
        self.present(role, self.pair.pki.issue(algorithm, algorithm, role.pick(CLIENT, SERVER))?);
        Ok(())
    }

    /// Gives `role` this chain, and the other side its root.
    fn present(&mut self, role: Role, credential: Credential) {
        self.setup(role.other()).root = Some(credential.root.clone());
        self.setup(role).credentials = vec![credential];
    }

    /// The client's first share is then of no use to the server.
    fn force_retry(&mut self) -> Result<()> {
        self.client.groups = groups(&["X25519", "P-384"])?;
        self.server.groups = groups(&["P-384"])?;
        Ok(())
    }

    fn party(&self, role: Role, connections: usize) -> Party<'_> {
        let setup = role.pick(&self.client, &self.server);
        Party { stack: self.pair.stack(role), setup, connections }
    }

    fn visits<const N: usize>(&self) -> Result<[Visit; N]> {
        meet(self.party(Role::Client, N), &[self.party(Role::Server, N)])
    }

    fn visit(&self) -> Result<Visit> {
        self.visits().map(|[visit]| visit)
    }
}

fn groups(names: &[&str]) -> Result<Vec<&'static Group>> {
    names.iter().map(|name| Ok(ALGORITHMS.group(name)?)).collect()
}
