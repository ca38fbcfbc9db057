//! The C functions that say what was negotiated, and with whom.

use std::{
    cell::OnceCell,
    ffi::{CString, c_char},
    ptr,
};

use kemtls::Peer;
use kemtls_bindings::{Error, Session};
use serde_json::Value;

use crate::{
    arguments::{Output, invalid, output, text},
    connection::Connection,
    status::{c_string, pointer},
};

/// The strings that C is lent. They are made at the first question, and never change.
pub(crate) struct Description {
    report: Value,
    json: OnceCell<CString>,
    fields: OnceCell<Vec<(String, CString)>>,
    fingerprint: CString,
    names: Vec<CString>,
    peer: Option<Peer>,
}

impl Description {
    fn new(session: &Session) -> Result<Self, Error> {
        let report = session.report().ok_or_else(|| invalid("the handshake is not done"))?;
        let peer = session.connection().peer();
        let fingerprint = peer.map(|peer| base16ct::lower::encode_string(&peer.fingerprint()));
        Ok(Self {
            report: report
                .into_iter()
                .map(|(name, value)| (name, value.convert::<Value>()))
                .collect(),
            json: OnceCell::new(),
            fields: OnceCell::new(),
            fingerprint: c_string(&fingerprint.unwrap_or_default()),
            names: peer.into_iter().flat_map(Peer::names).map(|name| c_string(name)).collect(),
            peer: peer.cloned(),
        })
    }

    fn fields(&self) -> &[(String, CString)] {
        let as_text = |value: &Value| match value {
            Value::Null => CString::default(),
            Value::String(text) => c_string(text),
            other => c_string(&other.to_string()),
        };
        self.fields.get_or_init(|| {
            let fields = self.report.as_object().into_iter().flatten();
            fields.map(|(name, value)| (name.clone(), as_text(value))).collect()
        })
    }
}

/// Runs the body of a function that lends a part of the description.
fn lend<T>(
    connection: Option<&mut Connection>,
    part: impl FnOnce(&Description) -> Result<*const T, Error>,
) -> *const T {
    pointer(|| {
        Connection::enter(connection, |it| match &mut it.description {
            Some(description) => part(description),
            empty => part(empty.insert(Description::new(&it.session)?)),
        })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_negotiated(
    connection: Option<&mut Connection>,
    field: *const c_char,
) -> *const c_char {
    lend(connection, |description| {
        // SAFETY: the header asks this of our caller.
        let field = unsafe { text(field, "field") }?;
        let found = description.fields().iter().find(|(name, _)| name == field);
        Ok(found.ok_or_else(|| invalid(format!("no field is named {field:?}")))?.1.as_ptr())
    })
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_negotiated_json(connection: Option<&mut Connection>) -> *const c_char {
    lend(connection, |it| Ok(it.json.get_or_init(|| c_string(&it.report.to_string())).as_ptr()))
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_peer_fingerprint(connection: Option<&mut Connection>) -> *const c_char {
    lend(connection, |description| Ok(description.fingerprint.as_ptr()))
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_peer_name(connection: Option<&mut Connection>, index: usize) -> *const c_char {
    lend(connection, |it| Ok(it.names.get(index).map_or(ptr::null(), |name| name.as_ptr())))
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_peer_certificate(
    connection: Option<&mut Connection>,
    index: usize,
    len: Output<'_, usize>,
) -> *const u8 {
    let len = output(len, "len", 0);
    lend(connection, |description| {
        let chain = description.peer.as_ref().and_then(Peer::chain);
        let der = chain.and_then(|chain| chain.certificates().nth(index));
        *len? = der.map_or(0, <[u8]>::len);
        Ok(der.map_or(ptr::null(), <[u8]>::as_ptr))
    })
}
