//! The directions of ARCHITECTURE.md.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use regex::Regex;

use crate::support::repository;

/// Each part, and the parts that it may use.
const LAYERS: [(&str, &str); 13] = [
    ("model", ""),
    ("stats", ""),
    ("system", "model"),
    ("backend", "model system"),
    ("suites", "model backend"),
    ("harness", "model system backend suites"),
    ("store", "model"),
    ("import", "model store"),
    ("compare", "model stats"),
    ("report", "model compare"),
    ("forge", "model system store"),
    ("workflow", "model stats system harness store import compare forge"),
    ("cli", "model system harness store import compare report forge workflow"),
];

/// Every source file of the product below src/, without its comments, and the part that it is in.
fn sources() -> Vec<(String, String, String)> {
    let root = repository("src");
    let files = glob::glob(&format!("{}/*/**/*.rs", glob::Pattern::escape(root.to_str().unwrap())))
        .unwrap()
        .map(Result::unwrap);
    let source = |path: std::path::PathBuf| {
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
        let code = fs::read_to_string(&path)
            .unwrap()
            .split_inclusive('\n')
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect();
        (name.split('/').next().unwrap().to_owned(), name, code)
    };
    files.map(source).filter(|(part, ..)| part != "tests").collect()
}

#[test]
fn each_part_uses_only_what_it_may() {
    let (path, mut uses) = (Regex::new(r"(crate|super::super)::(\w+|\{[^}]*\})").unwrap(), 0);
    for (part, file, code) in sources() {
        let (_, allowed) =
            LAYERS.iter().find(|(name, _)| *name == part).unwrap_or_else(|| panic!("{part} has no layer"));
        let named = path.captures_iter(&code).flat_map(|found| {
            found.get(2).unwrap().as_str().split(|c: char| !c.is_alphanumeric() && c != '_')
        });
        for used in named.filter(|word| *word != part && LAYERS.iter().any(|(name, _)| name == word)) {
            assert!(allowed.split(' ').any(|name| name == used), "{file} uses {used}");
            uses += 1;
        }
    }
    assert!(uses > 100, "the pattern finds too few uses to be right");
}

#[test]
fn criterion_and_printing_each_have_one_home() {
    let homes = [(r"\bcriterion::", "harness/"), (r"\be?print(ln)?!|\bstderr\(\)|anstream::", "cli/")];
    for (pattern, home) in homes {
        let pattern = Regex::new(pattern).unwrap();
        let files = sources()
            .into_iter()
            .filter(|(.., code)| pattern.is_match(code))
            .map(|(_, file, _)| file)
            .collect::<Vec<_>>();
        assert!(
            !files.is_empty() && files.iter().all(|file| file.starts_with(home)),
            "{pattern} is in {files:?}"
        );
    }
}

/// Maps each file of `compare` and `stats` to the modules there that its code names. An item that is imported
/// through a `mod.rs` maps to that file, which imports all of its directory and so closes a cycle.
fn build_import_graph() -> BTreeMap<String, BTreeSet<String>> {
    let import = Regex::new(r"(crate::compare|\bsuper)::(\{[^}]*\}|\w+(?:::\w+)?)").unwrap();
    let declaration = Regex::new(r"\bmod (\w+);").unwrap();
    let to_module = |file: &str| file.trim_end_matches(".rs").trim_end_matches("/mod").to_owned();
    let sources = sources().into_iter().filter(|(part, ..)| ["compare", "stats"].contains(&part.as_str()));
    let sources: Vec<_> = sources.map(|(_, file, code)| (to_module(&file), code)).collect();
    let modules: BTreeSet<_> = sources.iter().map(|(module, _)| module.clone()).collect();
    let find_imports = |(module, code): &(String, String)| {
        let code = code.split("#[cfg(test)]\nmod tests").next().unwrap();
        let mut imports: BTreeSet<_> =
            declaration.captures_iter(code).map(|it| format!("{module}/{}", &it[1])).collect();
        for found in import.captures_iter(code) {
            let parent = if &found[1] == "super" { module.rsplit_once('/').unwrap().0 } else { "compare" };
            for path in
                found[2].trim_matches(['{', '}']).split(',').map(str::trim).filter(|it| !it.is_empty())
            {
                let path = format!("{parent}/{}", path.replace("::", "/"));
                let mut prefixes =
                    std::iter::successors(Some(&path[..]), |path| Some(path.rsplit_once('/')?.0));
                imports.insert(prefixes.find(|prefix| modules.contains(*prefix)).unwrap().to_owned());
            }
        }
        (module.clone(), imports)
    };
    sources.iter().map(find_imports).collect()
}

#[test]
fn compare_and_stats_have_no_import_cycle() {
    let mut graph = build_import_graph();
    assert!(
        graph["compare/pipeline"].contains("compare/gate"),
        "the pattern finds too few imports to be right"
    );
    while let Some(leaf) = graph.iter().find(|(_, imports)| imports.iter().all(|it| !graph.contains_key(it)))
    {
        graph.remove(&leaf.0.clone());
    }
    assert!(graph.is_empty(), "these modules are on a cycle, or import one: {:?}", graph.keys());
}
