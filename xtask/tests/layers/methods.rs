//! The files in which each type has methods.

use crate::modules::Module;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use syn::visit::{self, Visit};
use syn::{ImplItem, ItemImpl, Macro, Type};

/// Types go by their bare names, so two of the same name in one crate count as one.
pub fn files_by_type(modules: &[Module]) -> BTreeMap<String, BTreeSet<&Path>> {
    let mut files = BTreeMap::<_, BTreeSet<_>>::new();
    for module in modules {
        let mut types = TypesWithMethods::default();
        module.items.iter().for_each(|item| types.visit_item(item));
        for name in types.0 {
            files.entry(name).or_default().insert(module.file.as_path());
        }
    }
    files
}

#[derive(Default)]
struct TypesWithMethods(Vec<String>);

impl Visit<'_> for TypesWithMethods {
    fn visit_item_impl(&mut self, block: &ItemImpl) {
        if block.items.iter().any(|item| matches!(item, ImplItem::Fn(_) | ImplItem::Macro(_))) {
            self.0.extend(name_of(&block.self_ty));
        }
        visit::visit_item_impl(self, block);
    }

    fn visit_macro(&mut self, call: &Macro) {
        if let Ok(items) = syn::parse2::<syn::File>(call.tokens.clone()) {
            self.visit_file(&items);
        }
    }
}

fn name_of(kind: &Type) -> Option<String> {
    match kind {
        Type::Path(path) => path.path.segments.last().map(|segment| segment.ident.to_string()),
        Type::Reference(reference) => name_of(&reference.elem),
        _ => None,
    }
}
