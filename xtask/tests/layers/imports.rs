//! Which top-level modules use which, and the circles among them.

use crate::modules::Module;
use crate::paths::{self, Mention};
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use std::collections::BTreeMap;
use std::fmt;
use syn::Item;

/// Top-level modules that can all reach each other.
pub struct Circle<'a> {
    pub modules: Vec<&'a str>,
    /// One example for each pair of which the first uses the second.
    uses: Vec<String>,
}

impl fmt::Display for Circle<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} import each other in a circle:\n  {}", self.modules.join(", "), self.uses.join("\n  "))
    }
}

pub fn circles(modules: &[Module]) -> Vec<Circle<'_>> {
    let graph = graph(modules);
    let mut circles = Vec::new();
    for mut members in tarjan_scc(&graph).into_iter().filter(|members| members.len() > 1) {
        members.sort();
        let inside = graph.all_edges().filter(|(user, used, _)| members.contains(user) && members.contains(used));
        let uses = inside.map(|(user, used, example)| format!("{user} -> {used}: {example}")).collect();
        circles.push(Circle { modules: members, uses });
    }
    circles
}

/// What goes against `layers`, in which each top-level module may use only those before it.
pub fn against_order(modules: &[Module], layers: &[&str]) -> Vec<String> {
    let (graph, rank) = (graph(modules), |name: &str| layers.iter().position(|layer| *layer == name));
    let unlisted = modules.iter().filter_map(Module::top).filter(|top| rank(top).is_none());
    let upward = graph.all_edges().filter(|(user, used, _)| rank(used) > rank(user));
    let upward = upward.map(|(user, used, example)| format!("{user} uses {used}, which comes later: {example}"));
    unlisted.map(|top| format!("{top} is no layer")).chain(upward).collect()
}

/// An edge leads from a module to one that it uses, and carries an example.
fn graph(modules: &[Module]) -> DiGraphMap<&str, String> {
    let (root_names, macros, mut graph) = (root_names(modules), macros(modules), DiGraphMap::new());
    for module in modules {
        let Some(user) = module.top() else { continue };
        let mentions: Vec<_> = module.items.iter().flat_map(paths::in_item).collect();
        let sees_root = mentions.iter().any(|mention| from_root(module, mention) == ["*"]);
        for mention in &mentions {
            let first = &mention.segments[0];
            let used = if let Some(name) = from_root(module, mention).first() {
                root_names.get(name).or(macros.get(name).filter(|_| mention.calls_macro))
            } else if mention.calls_macro && mention.segments.len() == 1 {
                macros.get(first)
            } else {
                root_names.get(first).filter(|_| sees_root)
            };
            if let Some(&used) = used.filter(|&&used| used != user) {
                graph.add_edge(user, used, format!("{} in {}", mention.segments.join("::"), module.file.display()));
            }
        }
    }
    graph
}

/// The whole path from the crate's root. Empty unless it starts with `crate`, `super` or `self`.
fn from_root(module: &Module, mention: &Mention) -> Vec<String> {
    let mut path = match mention.segments[0].as_str() {
        "crate" | "super" | "self" => module.path.clone(),
        _ => return Vec::new(),
    };
    for segment in mention.segments.iter().filter(|segment| *segment != "self") {
        match segment.as_str() {
            "crate" => path.clear(),
            "super" => path.truncate(path.len().saturating_sub(1)),
            _ => path.push(segment.clone()),
        }
    }
    path
}

/// The top-level module behind each name in the crate's root: the modules themselves, and what the root takes from them.
fn root_names(modules: &[Module]) -> BTreeMap<String, &str> {
    let mut names: BTreeMap<_, _> = modules.iter().filter_map(Module::top).map(|top| (top.to_string(), top)).collect();
    for import in imports_of(&modules[0]) {
        let path: Vec<_> =
            import.segments.iter().filter(|segment| !["crate", "self", "*"].contains(&segment.as_str())).collect();
        let Some(&top) = path.first().and_then(|first| names.get(*first)) else { continue };
        let imported = if import.is_glob() {
            // This takes the names of all modules below too, which covers any globs that pass them up.
            let below = modules.iter().filter(|module| module.path.iter().take(path.len()).eq(path.iter().copied()));
            below.flat_map(offered_names).collect()
        } else {
            Vec::from_iter(import.imported_name().cloned())
        };
        for name in imported {
            if import.is_glob() {
                names.entry(name).or_insert(top);
            } else {
                names.insert(name, top);
            }
        }
    }
    names
}

fn imports_of(module: &Module) -> impl Iterator<Item = Mention> {
    module.items.iter().filter(|item| matches!(item, Item::Use(_))).flat_map(paths::in_item)
}

/// The names that a module defines or passes on, and its own.
fn offered_names(module: &Module) -> Vec<String> {
    let names_of = |item: &Item| match item {
        Item::Const(syn::ItemConst { ident, .. })
        | Item::Enum(syn::ItemEnum { ident, .. })
        | Item::Fn(syn::ItemFn { sig: syn::Signature { ident, .. }, .. })
        | Item::Static(syn::ItemStatic { ident, .. })
        | Item::Struct(syn::ItemStruct { ident, .. })
        | Item::Trait(syn::ItemTrait { ident, .. })
        | Item::Type(syn::ItemType { ident, .. })
        | Item::Union(syn::ItemUnion { ident, .. }) => vec![ident.to_string()],
        Item::Use(import) if !matches!(import.vis, syn::Visibility::Inherited) => {
            let named = paths::in_item(item).into_iter().filter(|mention| !mention.is_glob());
            named.filter_map(|mention| mention.imported_name().cloned()).collect()
        }
        _ => Vec::new(),
    };
    module.items.iter().flat_map(names_of).chain(module.path.last().cloned()).collect()
}

/// The top-level module that defines each `macro_rules` macro, which others may call without a path. A name that two
/// of them define is left out: each has its own.
fn macros(modules: &[Module]) -> BTreeMap<String, &str> {
    let mut homes = BTreeMap::<_, Vec<_>>::new();
    for module in modules {
        for item in &module.items {
            if let Item::Macro(syn::ItemMacro { ident: Some(name), .. }) = item {
                homes.entry(name.to_string()).or_default().extend(module.top());
            }
        }
    }
    let only_home = |tops: &[&'_ str]| tops.windows(2).all(|pair| pair[0] == pair[1]);
    homes
        .into_iter()
        .filter(|(_, tops)| only_home(tops))
        .filter_map(|(name, tops)| Some((name, *tops.first()?)))
        .collect()
}
