//! The colours and strokes of each class in a chart: as a style sheet with two themes for the
//! report, and as plain attributes for a chart's own file.

/// Each colour's name, and its value on light and on dark paper. Those of the series are Okabe and
/// Ito's, which stay apart under the common kinds of colour blindness.
const COLOURS: [(&str, &str, &str); 18] = [
    ("paper", "#ffffff", "#161b22"),
    ("ink", "#1b232c", "#e6edf3"),
    ("muted", "#56616d", "#a3aebb"),
    ("grid", "#e6e9ed", "#2a313b"),
    ("series-0", "#2b83ba", "#56b4e9"),
    ("series-1", "#d98e00", "#e69f00"),
    ("series-2", "#009e73", "#2fbf97"),
    ("series-3", "#c2639a", "#d98cb7"),
    ("series-4", "#d55e00", "#f0803c"),
    ("series-5", "#77828e", "#97a3b0"),
    ("tint-0", "#fbc98a", "#7d4e14"),
    ("tint-1", "#f7b088", "#84401d"),
    ("tint-2", "#fbdf94", "#6f5a16"),
    ("tint-3", "#f3a29a", "#833531"),
    ("new", "#f28d6c", "#a2411f"),
    ("grown", "#f8c79c", "#75502a"),
    ("same", "#e1e5ea", "#343c47"),
    ("shrunk", "#9cc9ea", "#245a82"),
];

/// The colour that an element's second class names.
const OWN: &str = "own";

type Properties = &'static [(&'static str, &'static str)];

#[rustfmt::skip]
const CLASSES: [(&str, Properties); 21] = [
    ("chart", &[("font-family", "Helvetica, Arial, 'Liberation Sans', sans-serif"), ("font-size", "12px")]),
    ("paper", &[("fill", "paper")]),
    ("title", &[("fill", "ink"), ("font-size", "16px"), ("font-weight", "bold")]),
    ("heading", &[("fill", "ink"), ("font-weight", "bold")]),
    ("label", &[("fill", "ink")]),
    ("note", &[("fill", "muted")]),
    ("grid", &[("stroke", "grid")]),
    ("frame", &[("fill", "none"), ("stroke", "muted"), ("stroke-opacity", "0.6")]),
    ("rule", &[("stroke", "ink"), ("stroke-dasharray", "4 3")]),
    ("leader", &[("stroke", OWN)]),
    ("level", &[("stroke", OWN), ("stroke-dasharray", "5 4")]),
    ("backing", &[("fill", "paper"), ("fill-opacity", "0.8")]),
    ("hatch", &[("fill", "none"), ("stroke", "paper"), ("stroke-width", "1.4"), ("stroke-opacity", "0.7")]),
    ("bar", &[("fill", OWN)]),
    ("point", &[("fill", OWN), ("stroke", "paper"), ("stroke-width", "0.8")]),
    ("bubble", &[("fill", OWN), ("fill-opacity", "0.2"), ("stroke", OWN)]),
    ("joint", &[("fill", "none"), ("stroke", OWN), ("stroke-width", "1.5"), ("stroke-opacity", "0.8")]),
    ("whisker", &[("fill", "none"), ("stroke", "ink"), ("stroke-width", "1.2")]),
    ("hollow", &[("fill", "paper"), ("stroke", "ink"), ("stroke-width", "1.5")]),
    ("row", &[("fill", "ink"), ("fill-opacity", "0")]),
    ("flame", &[("fill", OWN), ("stroke", "paper"), ("stroke-width", "0.6")]),
];

/// It also declares each colour as a variable, for the rest of the page.
pub(crate) fn style_sheet() -> String {
    let mut sheet = String::new();
    for (name, light, dark) in COLOURS {
        sheet += &format!(":root {{ --{name}: light-dark({light}, {dark}); }} ");
        sheet += &format!(".chart .{name} {{ --{OWN}: var(--{name}); }}\n");
    }
    for (class, properties) in CLASSES {
        sheet += &format!(".chart.{class}, .chart .{class} {{");
        for (name, value) in properties {
            sheet += &match *value == OWN || on_white(value).is_some() {
                true => format!(" {name}: var(--{value});"),
                false => format!(" {name}: {value};"),
            };
        }
        sheet += " }\n";
    }
    sheet
}

/// The markup with each class's properties written out. Its text has been escaped, so every
/// quotation mark in it is an attribute's.
pub(super) fn with_attributes(markup: &str) -> String {
    const CLASS: &str = " class=\"";
    let mut parts = markup.split(CLASS);
    let mut painted = String::from(parts.next().unwrap_or_default());
    for part in parts {
        let classes = part.split('"').next().unwrap_or_default();
        let (class, own) = classes.split_once(' ').unwrap_or((classes, ""));
        let known = CLASSES.iter().filter(|(known, _)| *known == class);
        for (name, value) in known.flat_map(|(_, properties)| *properties) {
            let colour = on_white(if *value == OWN { own } else { value });
            painted += &format!(" {name}=\"{}\"", colour.unwrap_or(value));
        }
        painted += CLASS;
        painted += part;
    }
    painted
}

fn on_white(colour: &str) -> Option<&'static str> {
    COLOURS.iter().find(|(name, ..)| *name == colour).map(|(_, light, _)| *light)
}
