//! A table as a LaTeX `tabular` with the rules of `booktabs`, to be read in with `\input`.

use crate::view::{Cell, Table, number, plain};

/// A column of text that is longer than this wraps.
const LONGEST_TEXT: usize = 45;

pub(super) fn of(table: &Table) -> String {
    let columns: Vec<_> = table.main_columns().collect();
    let layout = columns.iter().map(|(at, column)| match column.is_numeric() {
        true => "r",
        false if table.cells(*at).any(|cell| cell.to_string().len() > LONGEST_TEXT) => "p{5cm}",
        false => "l",
    });
    // The braces keep a cell's first `[` or `*` from the `\\` before it.
    let line = |cells: Vec<String>| format!("{{}}{} \\\\\n", cells.join(" & "));
    let mut text = format!("% {}\n", plain(&table.caption));
    text += "% Needs \\usepackage{booktabs}. Brackets hold a median's 95% interval.\n";
    text += &format!("\\begin{{tabular}}{{{}}}\n\\toprule\n", layout.collect::<String>());
    text += &line(columns.iter().map(|(_, column)| escape(&column.name)).collect());
    if columns.iter().any(|(_, column)| !column.unit.is_empty()) {
        text += &line(columns.iter().map(|(_, column)| escape(&column.unit)).collect());
    }
    text += "\\midrule\n";
    for row in &table.rows {
        text += &line(columns.iter().filter_map(|(at, _)| row.get(*at)).map(cell).collect());
    }
    text + "\\bottomrule\n\\end{tabular}\n"
}

fn cell(cell: &Cell) -> String {
    let figure = |value| escape(&number(value)).replace("{-}", "$-$");
    match cell {
        Cell::Number(value) => figure(*value),
        Cell::Estimate(s) if s.has_interval() => {
            format!("{} {{\\scriptsize [{}; {}]}}", figure(s.median), figure(s.low), figure(s.high))
        }
        other => escape(&other.to_string()),
    }
}

/// Text that is no command, in what pdfLaTeX's default fonts have.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    let mut previous = ' ';
    for c in plain(text).chars() {
        match c {
            '&' | '%' | '$' | '#' | '_' | '{' | '}' => escaped.extend(['\\', c]),
            '\\' => escaped += r"\textbackslash{}",
            '~' => escaped += r"\textasciitilde{}",
            '^' => escaped += r"\textasciicircum{}",
            '<' | '>' | '|' => escaped.extend(['$', c, '$']),
            // A sign, or a second hyphen, which would make a dash.
            '-' if !previous.is_alphanumeric() => escaped += "{-}",
            'µ' => escaped += r"$\mu$",
            '±' => escaped += r"$\pm$",
            '×' => escaped += r"$\times$",
            '–' => escaped += "--",
            // These letters need another font encoding.
            'ð' | 'Ð' | 'þ' | 'Þ' => escaped.push('?'),
            ' '..='~' | 'À'..='ÿ' => escaped.push(c),
            _ => escaped.push('?'),
        }
        previous = c;
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::cells;

    #[test]
    fn a_name_is_no_command_and_a_sign_is_a_minus() {
        let mut table =
            Table::new("t", "a\nb").key("Name").number("Time", "µs").text("More").detail();
        table.row([], cells![r"[\input{x}] 5% a_b 鍵", -1.5, "left out"]);
        let text = of(&table);
        assert!(text.starts_with("% a b\n") && text.contains("{} & $\\mu$s \\\\\n"), "{text}");
        assert!(text.contains(r"{}[\textbackslash{}input\{x\}] 5\% a\_b ? & $-$1.50 \\"), "{text}");
    }
}
