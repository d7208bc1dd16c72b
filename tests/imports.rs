//! Imports go one way, between modules and between files.

use std::collections::{BTreeMap, BTreeSet};

/// A module may import only from those before it.
const MODULES: [&str; 11] =
    ["api", "log", "facts", "analysis", "saved", "compare", "render", "cluster", "monitor", "operator", "cli"];

/// Each file by its module path, with the files that it declares or imports from. Tests are left out.
fn imports() -> BTreeMap<String, BTreeSet<String>> {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = BTreeMap::new();
    for file in walkdir::WalkDir::new(&root).into_iter().map(|file| file.unwrap().into_path()).filter(|it| it.is_file())
    {
        let path = file.strip_prefix(&root).unwrap().with_extension("").to_str().unwrap().replace('/', "::");
        if MODULES.contains(&path.split("::").next().unwrap()) && !path.ends_with("::tests") {
            let code = std::fs::read_to_string(&file).unwrap();
            sources.insert(
                path.trim_end_matches("::mod").to_owned(),
                code.split("#[cfg(test)]").next().unwrap().to_owned(),
            );
        }
    }
    let file_of = |path: String| {
        let starts = std::iter::successors(Some(path), |path| Some(path.rsplit_once("::")?.0.to_owned()));
        starts.into_iter().find(|start| sources.contains_key(start))
    };
    let of_file = |(own, code): (&String, &String)| {
        let files = paths_in(own, code).into_iter().filter_map(file_of).filter(|file| file != own);
        (own.clone(), files.collect())
    };
    sources.iter().map(of_file).collect()
}

/// The paths from the crate's root that the file of module `own` names.
fn paths_in(own: &str, code: &str) -> Vec<String> {
    let parent = own.rsplit_once("::").map_or(String::new(), |(parent, _)| format!("{parent}::"));
    let declared = code.lines().filter_map(|line| line.trim_start_matches("pub ").strip_circumfix("mod ", ';'));
    let mut paths: Vec<String> = declared.map(|child| format!("{own}::{child}")).collect();
    for (prefix, base) in [("crate::", ""), ("super::", parent.as_str())] {
        for (at, _) in code.match_indices(prefix) {
            let rest = &code[at + prefix.len()..];
            let stem: String = rest.chars().take_while(|it| it.is_alphanumeric() || "_:".contains(*it)).collect();
            let group = rest[stem.len()..].strip_prefix('{').map_or("", |group| group.split('}').next().unwrap());
            paths.extend(group.split(',').map(|name| format!("{base}{stem}{}", name.trim())));
        }
    }
    paths
}

#[test]
fn modules_import_only_from_those_before_them() {
    let rank = |file: &str| MODULES.iter().position(|module| file.split("::").next() == Some(module));
    for (file, imported) in imports() {
        for other in imported {
            assert!(rank(&other) <= rank(&file), "{file} imports {other}");
            assert!(!(file.starts_with("cluster") && other.starts_with("analysis")), "{file} knows the analysis");
        }
    }
}

#[test]
fn no_files_import_each_other_even_by_way_of_others() {
    let mut left = imports();
    assert!(left["monitor::schedule"].contains("monitor::health") && left["monitor"].contains("monitor::driver"));
    while let Some(leaf) = left.iter().find(|(_, imported)| imported.iter().all(|it| !left.contains_key(it))) {
        left.remove(&leaf.0.clone());
    }
    assert_eq!(left.keys().collect::<Vec<_>>(), [""; 0], "each of these is in a cycle, or imports one");
}
