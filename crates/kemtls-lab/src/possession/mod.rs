//! `possession`: the time and size of a proof of possession, over its number of parties.

mod go;
mod present;
pub(crate) mod published;

use std::{cell::RefCell, path::Path, rc::Rc};

use anyhow::{Context, Result, ensure};
use kemtls_crypto::SystemRandom;
use kemtls_pop::{Options, Parameters, ProvenKey};
use kemtls_traits::{Algorithms, KemAlgorithm, KeyAlgorithm, SignatureAlgorithm};
use serde::{Deserialize, Serialize};

pub(crate) use self::present::present;
use crate::{
    algorithms::Subject,
    failure::usage,
    interrupt,
    run::{self, Finished, Lab},
    stats::Summary,
    status::{self, AlgorithmStatus},
    timing::{self, Effort, Measurable, Memory, Operation, Slot, operation},
};

pub(crate) const KEY: &str = "possession";
const CONTEXT: &[u8] = b"lab.test";
const CLASSICAL: &str = "ECDSA-P256";

/// The ways to make a key: with a proof, with none, and with an ordinary request's signature.
const PROOF: &str = "proof";
const PLAIN: &str = "plain";
const SIGNATURE: &str = "signature";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The KEMs
    #[arg(long, value_name = "NAME", value_delimiter = ',', num_args = 1..)]
    #[arg(
        default_value = "ML-KEM-512,ML-KEM-768,ML-KEM-1024,FrodoKEM-640,FrodoKEM-976,FrodoKEM-1344"
    )]
    alg: Vec<String>,
    /// Numbers of parties [default: 32,256,1024, and 65536 where a proof takes only seconds]
    #[arg(long, value_name = "N", value_delimiter = ',', num_args = 1..)]
    #[arg(value_parser = |text: &str| text.trim().parse::<u32>())]
    parties: Vec<u32>,
    /// Take fewer samples, and leave 65536 parties out
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    output: run::Options,
}

/// One entry of the list `possession` in `results.json`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Row {
    pub(crate) name: String,
    status: String,
    revision: Option<String>,
    method: String,
    /// It ran through the Go binding.
    #[serde(default)]
    pub(crate) through_go: bool,
    pub(crate) parties: Option<u32>,
    repetitions: Option<usize>,
    public_key_bytes: usize,
    pub(crate) proof_bytes: usize,
    /// Making the key, with its proof if it has one.
    pub(crate) generate_us: Option<Summary>,
    pub(crate) verify_us: Option<Summary>,
    generate_memory: Option<Memory>,
    verify_memory: Option<Memory>,
}

impl Row {
    /// What tells it from the other rows of its KEM.
    fn kind(&self) -> String {
        let method =
            self.parties.map_or_else(|| self.method.clone(), |parties| format!("N = {parties}"));
        method + if self.through_go { ", through Go" } else { "" }
    }

    pub(crate) fn algorithm_status(&self) -> AlgorithmStatus {
        let name = if self.method == PROOF {
            format!("{} with a proof", self.name)
        } else {
            self.name.clone()
        };
        AlgorithmStatus::new(&name, &self.status, self.revision.as_deref())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Method<'a> {
    /// With the Go program that makes it, if it is not made here.
    Proof(&'static KemAlgorithm, Parameters, Option<&'a Path>),
    Plain(&'static KemAlgorithm),
    Signature(&'static SignatureAlgorithm),
}

pub(crate) fn run(args: &Args, table: &'static Algorithms) -> Result<Finished> {
    let plan = Plan::new(table, &args.alg, |kem| parties(args, kem), None)?;
    Lab::run(table, &args.output, |lab| plan.carry_out(lab, Effort::new(args.quick)))
}

/// The keys and proofs to measure, with a signed request beside them.
pub(crate) struct Plan<'a>(Vec<Method<'a>>);

impl<'a> Plan<'a> {
    /// With `go`, the proofs of the fewest parties are also made by that program.
    pub(crate) fn new(
        table: &Algorithms,
        kems: &[impl AsRef<str>],
        parties: impl Fn(&KemAlgorithm) -> Vec<u32>,
        go: Option<&'a Path>,
    ) -> Result<Self> {
        let mut methods = Vec::from_iter(table.signature(CLASSICAL).map(Method::Signature));
        for name in kems {
            let kem = table.kem(name.as_ref())?;
            if methods.contains(&Method::Plain(kem)) {
                continue;
            }
            methods.push(Method::Plain(kem));
            for (place, parties) in parties(kem).into_iter().enumerate() {
                let parameters = Parameters::new(kem.info.name, parties);
                let parameters =
                    parameters.map_err(|error| usage(format_args!("{kem}: {error}")))?;
                methods.push(Method::Proof(kem, parameters, None));
                methods.extend(
                    (go.is_some() && place == 0).then_some(Method::Proof(kem, parameters, go)),
                );
            }
        }
        Ok(Self(methods))
    }

    pub(crate) fn carry_out(&self, lab: &mut Lab, effort: Effort) -> Result<()> {
        let rows = timing::measure(lab, KEY, &self.0, effort)?;
        ensure!(rows.len() == self.0.len() || interrupt::requested(), "some proofs failed");
        Ok(())
    }
}

fn parties(args: &Args, kem: &KemAlgorithm) -> Vec<u32> {
    let mut parties = args.parties.clone();
    if parties.is_empty() {
        // The time grows with the key, and is minutes for the two larger FrodoKEMs.
        let is_short = !args.quick && kem.kem.sizes().public_key < 10_000;
        parties.extend(Parameters::PARTIES.into_iter().filter(|&n| is_short || n < 65_536));
    }
    parties.sort_unstable();
    parties.dedup();
    parties
}

impl Method<'_> {
    fn algorithm(&self) -> KeyAlgorithm {
        match *self {
            Self::Proof(kem, ..) | Self::Plain(kem) => KeyAlgorithm::Kem(kem),
            Self::Signature(signature) => KeyAlgorithm::Signature(signature),
        }
    }
}

impl Measurable for Method<'_> {
    type Row = Row;

    fn name(&self) -> String {
        match self {
            Self::Proof(_, parameters, None) => parameters.to_string(),
            Self::Proof(_, parameters, Some(_)) => format!("{parameters}, through Go"),
            _ => self.algorithm().to_string(),
        }
    }

    fn prepare(&self) -> Result<(Row, Vec<Operation>)> {
        let info = self.algorithm().info();
        let row = |method: &str, public_key_bytes, proof_bytes| Row {
            name: info.name.into(),
            status: status::of(info),
            revision: info.revision.map(Into::into),
            method: method.into(),
            public_key_bytes,
            proof_bytes,
            ..Row::default()
        };
        Ok(match *self {
            Self::Proof(_, set, program) => {
                let (parties, repetitions) = (Some(set.parties()), Some(set.repetitions()));
                let row = row(PROOF, set.public_key_len(), set.proof_len());
                // Whatever the KEM, the proof is no standard.
                (
                    Row {
                        parties,
                        repetitions,
                        status: "candidate".into(),
                        through_go: program.is_some(),
                        ..row
                    },
                    program
                        .map_or_else(|| Ok(proof_operations(set)), |it| go::operations(it, set))?,
                )
            }
            Self::Plain(kem) => {
                let keygen = Subject::Kem(kem).prepare()?.1.into_iter().take(1);
                (row(PLAIN, kem.kem.sizes().public_key, 0), keygen.collect())
            }
            Self::Signature(signature) => {
                let scheme = signature.schemes.first().context("it has no signature scheme")?;
                let (signer, random) = (signature.signer, || SystemRandom);
                let request = operation(move || {
                    Ok(move || {
                        let key = signer.load_private(&signer.generate(&mut random())?)?;
                        key.sign(scheme, CONTEXT, &mut random())
                    })
                });
                let verify = Subject::Signature(signature).prepare()?.1.pop();
                let row = row(SIGNATURE, signature.public_key_len, signature.signature_len);
                (row, [request].into_iter().chain(verify).collect())
            }
        })
    }

    fn slots(row: &mut Row) -> Vec<Slot<'_>> {
        vec![
            (&mut row.generate_us, &mut row.generate_memory),
            (&mut row.verify_us, &mut row.verify_memory),
        ]
    }

    fn labels(row: &Row) -> ([String; 2], &'static [&'static str]) {
        ([row.name.clone(), row.kind()], &["generate", "verify"])
    }
}

/// On one thread. The verifier checks the proof that was made last.
fn proof_operations(set: Parameters) -> Vec<Operation> {
    let options = Options::default().with_threads(1);
    let last: Rc<RefCell<Option<ProvenKey>>> = Rc::default();
    let prove = operation({
        let last = last.clone();
        move || {
            let last = last.clone();
            Ok(move || {
                let key = kemtls_pop::generate(set, CONTEXT, options)?.prove(CONTEXT)?;
                anyhow::Ok(last.replace(Some(key)))
            })
        }
    });
    let verify = operation(move || {
        let last = last.borrow();
        let key = last.as_ref().context("no proof has been made")?;
        let (public_key, proof) = (key.public_key().to_vec(), key.proof().to_vec());
        Ok(move || kemtls_pop::verify(set, &public_key, CONTEXT, CONTEXT, &proof, options))
    });
    vec![prove, verify]
}
