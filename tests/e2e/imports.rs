//! No files of a crate import each other in a circle. A name that is imported through a re-export
//! counts as an import of the file that defines it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

/// A path such as `crate::net::Stream`, or a module's place under the root of its crate.
type Segments = Vec<String>;

/// The parts of the tree that still have circles, by how the line for such a circle begins.
const EXEMPT: [&str; 2] = ["crates/report/src: findings", "crates/stores/src:"];

/// What one file says about names.
#[derive(Default)]
struct Module {
    /// Every path that is written in the file.
    paths: Vec<Segments>,
    /// The path behind each name that a `use` brings in.
    imports: BTreeMap<String, Segments>,
}

impl Module {
    fn parse(source: &str) -> Self {
        let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let tokens = tokens(code);
        let mut module = Self::default();
        let mut rest = &tokens[..];
        loop {
            match rest {
                [] => return module,
                // A path that begins with `::` is another crate's.
                ["use", "::", _, ..] => rest = &rest[3..],
                ["use", next, ..] if *next != "<" => {
                    rest = module.read_path(&rest[1..], Vec::new(), true);
                }
                [first, "::", ..] if is_name(first) => {
                    rest = module.read_path(rest, Vec::new(), false);
                }
                _ => rest = &rest[1..],
            }
        }
    }

    /// Records the path, or the tree of paths, at the start of `tokens`, and returns what follows.
    fn read_path<'a>(
        &mut self,
        mut tokens: &'a [&'a str],
        mut path: Segments,
        is_import: bool,
    ) -> &'a [&'a str] {
        while let [name, "::", rest @ ..] = tokens {
            path.push(name.to_string());
            tokens = rest;
        }
        if let ["{", rest @ ..] = tokens {
            tokens = rest;
            while tokens[0] != "}" {
                tokens = self.read_path(tokens, path.clone(), is_import);
                tokens = tokens.strip_prefix(&[","]).unwrap_or(tokens);
            }
            return &tokens[1..];
        }
        if is_name(tokens[0]) && tokens[0] != "self" {
            path.push(tokens[0].into());
        }
        if is_import {
            let mut name = path[path.len() - 1].clone();
            if let [_, "as", alias, ..] = tokens {
                name = alias.to_string();
                tokens = &tokens[2..];
            }
            self.imports.insert(name, path.clone());
        }
        self.paths.push(path);
        &tokens[1..]
    }
}

fn is_name(token: &str) -> bool {
    token.starts_with(|first: char| first.is_alphanumeric() || first == '_')
}

/// Splits code into names and punctuation, and leaves out comments and literals.
fn tokens(mut code: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = code.chars().next() {
        let end_of = |closer: &str| code.find(closer).map_or(code.len(), |at| at + closer.len());
        let length = if code.starts_with("//") {
            end_of("\n")
        } else if code.starts_with("r#\"") {
            end_of("\"#")
        } else if code.starts_with("'\"'") {
            3
        } else if first == '"' {
            string_length(code)
        } else if first.is_whitespace() {
            first.len_utf8()
        } else {
            let length = match code.find(|it: char| !it.is_alphanumeric() && it != '_') {
                Some(0) if code.starts_with("::") => 2,
                Some(0) => first.len_utf8(),
                end => end.unwrap_or(code.len()),
            };
            tokens.push(&code[..length]);
            length
        };
        code = &code[length..];
    }
    tokens
}

/// The length of the string literal that `code` begins with.
fn string_length(code: &str) -> usize {
    let bytes = code.as_bytes();
    let mut at = 1;
    while bytes[at] != b'"' {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    at + 1
}

#[derive(Default)]
struct Crate {
    modules: BTreeMap<Segments, Module>,
}

impl Crate {
    fn add_folder(&mut self, folder: &Path, parent: &[String]) {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let name = path.file_stem().unwrap().to_str().unwrap();
            let mut place = parent.to_vec();
            if !["lib", "main", "mod"].contains(&name) {
                place.push(name.into());
            }
            if path.is_dir() {
                self.add_folder(&path, &place);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                self.modules.insert(place, Module::parse(&fs::read_to_string(&path).unwrap()));
            }
        }
    }

    /// The module that defines what `path` means in the module `from`. For a path that leads out
    /// of the crate, it is the last module on the way.
    fn resolve(&self, from: &[String], path: &[String]) -> Segments {
        let Some((first, rest)) = path.split_first() else { return from.to_vec() };
        let child = [from, &path[..1]].concat();
        let import = self.modules[from].imports.get(first).filter(|import| import[0] != *first);
        match (first.as_str(), import) {
            ("crate", _) => self.resolve(&[], rest),
            ("self", _) => self.resolve(from, rest),
            ("super", _) => self.resolve(&from[..from.len().saturating_sub(1)], rest),
            _ if self.modules.contains_key(&child) => self.resolve(&child, rest),
            (_, Some(import)) => self.resolve(from, &[import, rest].concat()),
            (_, None) => from.to_vec(),
        }
    }

    /// The shortest circle through each module that is in one.
    fn circles(&self) -> BTreeSet<String> {
        let mut imported = BTreeMap::new();
        for (place, module) in &self.modules {
            let others = module.paths.iter().map(|path| self.resolve(place, path));
            imported.insert(place, others.filter(|other| other != place).collect::<BTreeSet<_>>());
        }
        let circles = self.modules.keys().filter_map(|start| shortest_circle(start, &imported));
        circles.map(describe).collect()
    }
}

fn shortest_circle<'a>(
    start: &'a Segments,
    imported: &'a BTreeMap<&Segments, BTreeSet<Segments>>,
) -> Option<Vec<&'a Segments>> {
    let mut seen = BTreeSet::new();
    let mut routes = std::collections::VecDeque::from([vec![start]]);
    while let Some(route) = routes.pop_front() {
        for next in &imported[route[route.len() - 1]] {
            if next == start {
                return Some(route);
            }
            if seen.insert(next) {
                routes.push_back([&route[..], &[next]].concat());
            }
        }
    }
    None
}

/// Begins at the first module by name, so that a circle reads the same wherever it was entered.
fn describe(mut circle: Vec<&Segments>) -> String {
    let first = (0..circle.len()).min_by_key(|&at| circle[at]).unwrap();
    circle.rotate_left(first);
    let name = |place: &Segments| if place.is_empty() { "crate".into() } else { place.join("::") };
    circle.into_iter().map(name).collect::<Vec<_>>().join(" -> ")
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut folders = vec![root.join("src")];
    for entry in fs::read_dir(root.join("crates")).unwrap() {
        let folder = entry.unwrap().path();
        folders.push(if folder.join("src").exists() { folder.join("src") } else { folder });
    }
    let mut circles = Vec::new();
    for folder in folders {
        let mut files = Crate::default();
        files.add_folder(&folder, &[]);
        let folder = folder.strip_prefix(root).unwrap().display();
        circles.extend(files.circles().iter().map(|circle| format!("{folder}: {circle}")));
    }
    circles.retain(|circle| !EXEMPT.iter().any(|start| circle.starts_with(start)));
    assert!(circles.is_empty(), "these import each other:\n{}", circles.join("\n"));
}

#[test]
fn a_circle_is_found_through_a_re_export_but_not_through_a_comment() {
    let circles_with = |source_of_b| {
        let modules = [
            (vec![], Module::parse("pub use a::A; pub use b::B as Renamed;")),
            (vec!["a".into()], Module::parse("use crate::{Renamed, c::{self, C}};")),
            (vec!["b".into()], Module::parse(source_of_b)),
            (vec!["c".into()], Module::default()),
        ];
        Vec::from_iter(Crate { modules: modules.into() }.circles())
    };
    assert_eq!(circles_with("fn f() { super::A::new(); }"), ["a -> b"]);
    assert!(circles_with("// crate::A\nconst S: &str = \"\\\" crate::A\";").is_empty());
}
