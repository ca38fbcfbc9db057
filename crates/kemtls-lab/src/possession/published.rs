//! Others' figures for verifiable generation, on other machines.

use crate::status::AlgorithmStatus;

pub(crate) const AUTHORS: &str = "Güneysu et al.'s code";
pub(crate) const RAMOS: &str = "Ramos et al.";
pub(crate) const RAMOS_IN_GO: &str = "Ramos et al., through Go";

pub(crate) const SOURCES: &str = "The code of Güneysu et al. (CCS 2022), with round-3 Kyber and \
    FrodoKEM, was run on one Zen 5 core; Ramos, Esteves and Giron report its times on their own \
    machine. Its proofs have less cautious parameters than ours, and their sizes follow from \
    those. 26 repetitions are too few for FrodoKEM-976 and -1344.";

pub(crate) struct Published {
    pub(crate) source: &'static str,
    pub(crate) name: &'static str,
    pub(crate) parties: u32,
    pub(crate) repetitions: u32,
    pub(crate) prove_ms: f64,
    pub(crate) verify_ms: f64,
    /// `None` where the repetitions are too few for the level.
    pub(crate) proof_bytes: Option<usize>,
}

impl Published {
    /// What really ran, in place of the algorithm that it stands beside.
    pub(crate) fn algorithm_status(&self) -> AlgorithmStatus {
        AlgorithmStatus::new(&self.name.replace("ML-KEM-", "Kyber"), "withdrawn", Some("round 3"))
    }
}

macro_rules! published {
    ($($source:ident $name:literal $n:literal $t:literal $prove:literal $verify:literal $bytes:expr;)+) => {
        &[$(Published {
            source: $source,
            name: $name,
            parties: $n,
            repetitions: $t,
            prove_ms: $prove as f64,
            verify_ms: $verify as f64,
            proof_bytes: $bytes,
        }),+]
    };
}

pub(crate) const FIGURES: &[Published] = published! {
    AUTHORS "ML-KEM-512"       31 26       9       8 Some(53_024);
    AUTHORS "ML-KEM-512"      256 16      47      40 Some(33_472);
    AUTHORS "ML-KEM-768"       31 39      21      18 Some(116_217);
    AUTHORS "ML-KEM-768"      256 24     105      93 Some(73_350);
    AUTHORS "ML-KEM-1024"      31 52      37      31 Some(206_487);
    AUTHORS "ML-KEM-1024"     256 32     195     163 Some(130_279);
    AUTHORS "FrodoKEM-640"     31 26      94      77 Some(649_991);
    AUTHORS "FrodoKEM-640"    256 16     547     497 Some(401_519);
    AUTHORS "FrodoKEM-976"     31 39     327     279 Some(1_528_945);
    AUTHORS "FrodoKEM-976"    256 24   1_711   1_433 Some(943_603);
    AUTHORS "FrodoKEM-1344"    31 52     682     554 Some(2_716_625);
    AUTHORS "FrodoKEM-1344"   256 32   3_996   3_497 Some(1_675_777);
    RAMOS   "FrodoKEM-640"     31 26     227     229 Some(649_991);
    RAMOS   "FrodoKEM-640"  65536  8 159_000 146_000 Some(202_767);
    RAMOS   "FrodoKEM-976"     31 26     418     368 None;
    RAMOS   "FrodoKEM-1344"    31 26     723     728 None;
    RAMOS_IN_GO "FrodoKEM-640"  31 26    265     221 Some(649_991);
    RAMOS_IN_GO "FrodoKEM-976"  31 26    438     381 None;
    RAMOS_IN_GO "FrodoKEM-1344" 31 26    802     755 None;
};
