//! Events for `tracing`, which cost nothing without the feature of that name.
//!
//! An event may hold what [`Negotiated`](crate::Negotiated) and [`Error`](crate::Error) show, and
//! an address. It never holds a key, a ticket, a record or the program's data.

/// Takes a level's name, and then the arguments of `tracing::event!`.
#[cfg(feature = "tracing")]
macro_rules! event {
    ($level:ident, $($field:tt)+) => {
        tracing::event!(target: "kemtls", tracing::Level::$level, $($field)+)
    };
}

#[cfg(not(feature = "tracing"))]
macro_rules! event {
    ($level:ident, $($field:tt)+) => {
        ()
    };
}

pub(crate) use event;
