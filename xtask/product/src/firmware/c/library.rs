//! The library's own code: its symbols, its panics, its trace in a whole session, and its sizes.

use std::{collections::BTreeSet, fs};

use anyhow::{Context, Result, bail, ensure};
use object::{LittleEndian, Object, ObjectSymbol, read::elf::ElfFile32};
use serde_json::{Value, json};

use super::{PASSED, project::Project};
use crate::{
    firmware::{
        elf::Image,
        emulator::{Emulator, Loaded, bytes},
        leaks, panics,
    },
    tools,
};

/// Runs `tests/traced.c` twice against the server at `port`, and gives the report's row.
pub(super) fn measure(project: &Project, tracer: &mut Emulator, port: u16) -> Result<Value> {
    let header = fs::read_to_string(tools::repository().join("firmware/c/include/kemtls_micro.h"))?;
    links_only_the_header(project, &header)?;
    let image = Image::load(&project.folder.join("traced"))?;
    panics::only_in_the_allocator(&image)?;

    let program = Loaded::new(&image, &image.flash)?;
    let request = json!({ "call": image.address("session")?, "buffers": "00000000", "port": port });
    let mut session = || {
        let answer = tracer.run(&program, true, request.clone())?;
        let console = String::from_utf8(bytes(&answer, "console"))?;
        ensure!(console == PASSED, "traced.c printed {console:?}");
        Ok(answer)
    };
    let answer = session()?;
    if let Some(places) = leaks::difference(&image, &answer, &session()?) {
        bail!("the trace of a session depends on its secrets, in {places}");
    }

    let (stack, promised) = (bytes(&answer, "stack").len(), defined(&header, "STACK")?);
    ensure!(
        stack <= promised,
        "a session takes {stack} bytes of stack, and the header says {promised}"
    );
    eprintln!("{}: two sessions have the same trace, in {stack} bytes of stack", project.core.name);
    let span = |name| {
        Ok::<_, anyhow::Error>(
            image.address(&format!("{name}_end"))? - image.address(&format!("{name}_start"))?,
        )
    };
    let memory = u32::from_le_bytes(bytes(&answer, "buffers")[..].try_into()?) as usize;
    let (client, statics) = (4 * defined(&header, "CLIENT_WORDS")?, span("statics")?);
    Ok(json!({
        "target": project.core.target,
        "memory": memory, "client": client, "stack": stack, "statics": statics,
        "ram": memory + client + stack + statics, "flash": span("library")?,
    }))
}

/// Fails if the linked library has a symbol of one of these modules.
pub(super) fn lacks(project: &Project, modules: &[&str]) -> Result<()> {
    let symbols = Image::load(&project.folder.join("traced"))?.symbols;
    let find =
        |module: &str| symbols.iter().map(|(name, _)| name).find(|name| name.contains(module));
    find("kemtls_micro::pke").context("the library has no symbols of Rust's")?;
    let linked = Vec::from_iter(modules.iter().filter_map(|module| find(module)));
    ensure!(linked.is_empty(), "the library still holds {linked:?}");
    Ok(())
}

/// The Rust object must define or need each function of the header, and no other symbol. So it
/// needs no C library, and can clash with nothing.
fn links_only_the_header(project: &Project, header: &str) -> Result<()> {
    let object = fs::read(project.folder.join("kemtls/kemtls_micro.o"))?;
    let object = ElfFile32::<LittleEndian>::parse(&*object)?;
    let globals = object.symbols().filter(|symbol| !symbol.is_local()).map(|symbol| symbol.name());
    let globals = globals.collect::<Result<BTreeSet<_>, _>>()?;
    let before_brackets = header.split('(').filter_map(|text| text.rsplit([' ', '*']).next());
    let declared =
        BTreeSet::from_iter(before_brackets.filter(|name| name.starts_with("kemtls_micro_")));
    let odd = Vec::from_iter(globals.symmetric_difference(&declared));
    ensure!(odd.is_empty(), "the library and its header differ in {odd:?}");
    Ok(())
}

fn defined(header: &str, name: &str) -> Result<usize> {
    let start = format!("#define KEMTLS_MICRO_{name} ");
    let value = header.lines().find_map(|line| line.strip_prefix(&start));
    Ok(value.with_context(|| format!("the header lacks {name}"))?.parse()?)
}
