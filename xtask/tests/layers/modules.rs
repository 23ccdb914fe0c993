//! Reading a crate's modules from its files.

use std::path::{Path, PathBuf};
use syn::ext::IdentExt;
use syn::{Expr, ExprLit, Item, ItemMod, Lit};

pub struct Module {
    /// The names that lead here from the crate's root.
    pub path: Vec<String>,
    pub file: PathBuf,
    /// All but its submodules.
    pub items: Vec<Item>,
}

impl Module {
    /// The top-level module that this is or lies in. The root has none.
    pub fn top(&self) -> Option<&str> {
        self.path.first().map(String::as_str)
    }
}

/// Every module that is not `#[cfg(test)]`, with the root first.
pub fn of_crate(root: &Path) -> Vec<Module> {
    with_submodules(read(Vec::new(), root.into()), root.parent().unwrap(), false)
}

fn read(path: Vec<String>, file: PathBuf) -> Module {
    let text = std::fs::read_to_string(&file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    let items = syn::parse_file(&text).unwrap_or_else(|error| panic!("{}: {error}", file.display())).items;
    Module { path, file, items }
}

/// `folder` holds the files of the module's submodules.
fn with_submodules(mut module: Module, folder: &Path, is_inline: bool) -> Vec<Module> {
    let mut below = Vec::new();
    for item in std::mem::take(&mut module.items) {
        let Item::Mod(declaration) = item else {
            module.items.push(item);
            continue;
        };
        if is_for_tests(&declaration) {
            continue;
        }
        let name = declaration.ident.unraw().to_string();
        let (path, own_folder) = ([&module.path[..], std::slice::from_ref(&name)].concat(), folder.join(&name));
        below.extend(if let Some((_, items)) = declaration.content {
            with_submodules(Module { path, file: module.file.clone(), items }, &own_folder, true)
        } else if let Some(relative) = path_attribute(&declaration) {
            let file = if is_inline { folder.join(relative) } else { module.file.with_file_name(relative) };
            with_submodules(read(path, file.clone()), file.parent().unwrap(), false)
        } else {
            let flat = own_folder.with_extension("rs");
            let file = if flat.exists() { flat } else { own_folder.join("mod.rs") };
            with_submodules(read(path, file), &own_folder, false)
        });
    }
    below.insert(0, module);
    below
}

fn is_for_tests(declaration: &ItemMod) -> bool {
    let mut lists = declaration.attrs.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    lists.any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

fn path_attribute(declaration: &ItemMod) -> Option<String> {
    let attribute = declaration.attrs.iter().find(|attribute| attribute.path().is_ident("path"))?;
    match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        _ => None,
    }
}
