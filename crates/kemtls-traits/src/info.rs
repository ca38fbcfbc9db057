//! What every row says about itself: its names, its standing and its cost.

use core::fmt;

/// What every row says about itself.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Info {
    /// The name that output uses.
    pub name: &'static str,
    /// Other accepted names. Case, `-`, `_` and the order of a hybrid's parts need no alias.
    pub aliases: &'static [&'static str],
    /// Whether it resists a quantum computer.
    pub family: Family,
    /// NIST's security category, 1 to 5, of the post-quantum part; 0 where there is none.
    pub level: u8,
    /// Who stands behind the algorithm as it is used here.
    pub status: Status,
    /// Whether the algorithm itself is a published standard. Its use here may still be a draft.
    pub standardised: bool,
    /// Which revision it is, where the name does not say.
    pub revision: Option<&'static str>,
    /// How long its slowest step in a handshake takes.
    pub cost: Cost,
    /// The primitives inside it whose code its provider reports on, such as `ML-KEM`.
    pub primitives: &'static [&'static str],
}

impl Info {
    /// A description of a quick algorithm, without aliases.
    pub const fn new(name: &'static str, family: Family, level: u8, status: Status) -> Self {
        let standardised = matches!(status, Status::Standard);
        Self {
            name,
            aliases: &[],
            family,
            level,
            status,
            standardised,
            revision: None,
            cost: Cost::Quick,
            primitives: &[],
        }
    }

    /// Sets the other accepted names.
    pub const fn with_aliases(mut self, aliases: &'static [&'static str]) -> Self {
        self.aliases = aliases;
        self
    }

    /// Marks the algorithm as a published standard, whatever the status of its use here.
    pub const fn mark_standardised(mut self) -> Self {
        self.standardised = true;
        self
    }

    /// Sets the revision.
    pub const fn with_revision(mut self, revision: &'static str) -> Self {
        self.revision = Some(revision);
        self
    }

    /// Sets the cost.
    pub const fn with_cost(mut self, cost: Cost) -> Self {
        self.cost = cost;
        self
    }

    /// Sets the primitives.
    pub const fn with_primitives(mut self, primitives: &'static [&'static str]) -> Self {
        self.primitives = primitives;
        self
    }

    /// True for post-quantum and hybrid algorithms.
    pub const fn is_post_quantum(&self) -> bool {
        !matches!(self.family, Family::Classical)
    }
}

/// Whether an algorithm may run on a thread that serves other connections too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cost {
    /// About a millisecond at most, as for curves and structured lattices.
    Quick,
    /// Quick with a public key and slow with a private one, as RSA is.
    SlowPrivateKey,
    /// Longer, for some keys or on some processors. An asynchronous stream uses another thread.
    Slow,
}

/// What an algorithm's security rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Family {
    /// Falls to a quantum computer.
    Classical,
    /// One post-quantum assumption.
    PostQuantum,
    /// Both: safe while either half holds.
    Hybrid,
}

/// How settled an algorithm and its numbers are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// A published standard, with registered numbers. Only such groups are on by default.
    Standard,
    /// An IETF draft.
    Draft,
    /// Private numbers, or a construction of this project's own.
    Experimental,
    /// Replaced by a later revision, or dropped from standardisation.
    Withdrawn,
    /// There is a practical attack.
    Broken,
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Classical => "classical",
            Self::PostQuantum => "post-quantum",
            Self::Hybrid => "hybrid",
        })
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Standard => "standard",
            Self::Draft => "draft",
            Self::Experimental => "experimental",
            Self::Withdrawn => "withdrawn",
            Self::Broken => "broken",
        })
    }
}

/// Rows print as their name. Two are equal when their names are, since a `const` row has no
/// single address.
macro_rules! named_row {
    ($row:ty, $($name:ident).+) => {
        impl core::fmt::Debug for $row {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.pad(self.$($name).+)
            }
        }

        impl core::fmt::Display for $row {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.pad(self.$($name).+)
            }
        }

        impl PartialEq for $row {
            fn eq(&self, other: &Self) -> bool {
                self.$($name).+ == other.$($name).+
            }
        }

        impl Eq for $row {}
    };
}
pub(crate) use named_row;
