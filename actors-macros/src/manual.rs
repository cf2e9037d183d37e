//! Turns a page of the manual into rustdoc. Its links name files, and rustdoc needs them to name modules.

use std::{env, fs, io, path::Path};

/// Reads the page of this module's name from the `docs` folder of the crate that is being documented.
pub(crate) fn page(module: &str) -> io::Result<String> {
    let root = env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default();
    let file = Path::new(&root).join("docs").join(module.replace('_', "-")).with_extension("md");
    Ok(relink(&fs::read_to_string(file)?))
}

fn relink(mut rest: &str) -> String {
    let mut page = String::new();
    while let Some((before, after)) = rest.split_once("](")
        && let Some((before, text)) = before.rsplit_once('[')
        && let Some((target, after)) = after.split_once(')')
    {
        let (file, anchor) = target.split_at(target.find('#').unwrap_or(target.len()));
        page += &if file.starts_with("../") || file.ends_with(".svg") || file.ends_with(".png") {
            let path = file.strip_prefix("../").map_or(format!("docs/{file}"), str::to_owned);
            format!("{}{text} (`{path}` in the repository)", before.trim_end_matches('!'))
        } else if let Some(name) = file.strip_suffix(".md") {
            format!("{before}[{text}](crate::manual::{}{anchor})", name.replace('-', "_"))
        } else {
            format!("{before}[{text}]({target})")
        };
        rest = after;
    }
    page + rest
}

#[cfg(test)]
mod tests {
    use super::relink;

    #[test]
    fn links_to_pages_name_modules_and_links_to_other_files_become_text() {
        for (written, shown) in [
            ("`#[a]` [b](coming-from.md#c).", "`#[a]` [b](crate::manual::coming_from#c)."),
            ("[`#[a]`](calls.md) [b](#c)", "[`#[a]`](crate::manual::calls) [b](#c)"),
            ("[a](../README.md#b)", "a (`README.md` in the repository)"),
            ("![a](b.svg)", "a (`docs/b.svg` in the repository)"),
            ("f[0](1) [a](https://example.com)", "f[0](1) [a](https://example.com)"),
        ] {
            assert_eq!(relink(written), shown);
        }
    }
}
