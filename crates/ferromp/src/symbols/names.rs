//! Function names as a programmer would say them: no types, no parameters, and nothing that a compiler added.

/// A longer name loses its start, where the namespaces are.
const LONGEST: usize = 100;

/// The short name for a symbol of C, C++, Fortran, Cython or Rust.
pub fn short(symbol: &str) -> String {
    let name = rust(symbol).map(|name| short_rust(&name)).unwrap_or_else(|| {
        let symbol = &symbol[..symbol.len() - copy_suffix(symbol).len()];
        // glibc's name for a function that it calls itself.
        let symbol = symbol.strip_prefix("__GI_").unwrap_or(symbol);
        let name =
            addr2line::demangle(symbol, addr2line::gimli::DW_LANG_C_plus_plus).filter(|_| symbol.starts_with("_Z"));
        // Debug information may have the name of a template's instance as it is written.
        let name = name.or_else(|| symbol.contains('<').then(|| symbol.into()));
        let name = name.map_or_else(|| symbol.into(), |name| short_cpp(&name));
        cython(&name).or_else(|| fortran(&name)).unwrap_or(name)
    });
    match name.char_indices().nth_back(LONGEST - 1) {
        Some((start, _)) if start > 0 => format!("…{}", &name[start..]),
        _ => name,
    }
}

/// The name of a static variable. One inside a function is `count.0` from gcc, and `main.count` from clang.
pub fn variable(symbol: &str) -> Option<String> {
    let name = short(symbol.rsplit('.').find(|part| part.starts_with(|first: char| !first.is_ascii_digit()))?);
    name.rsplit("::").next().map(String::from)
}

/// What marks a compiler's copy of a function, or of a part of one: `._omp_fn.0`, `.omp_outlined`, `.cold`.
pub fn copy_suffix(symbol: &str) -> &str {
    match symbol.find('.') {
        Some(start) if start > 0 && rust(symbol).is_none() => &symbol[start..],
        _ => "",
    }
}

/// The full name of a Rust symbol.
fn rust(symbol: &str) -> Option<String> {
    // Rust's older mangling is that of C++, with a hash as the last part of the path.
    let is_rust = symbol.starts_with("_R") || symbol.starts_with("_ZN") && symbol.contains("17h");
    addr2line::demangle(symbol, addr2line::gimli::DW_LANG_Rust).filter(|_| is_rust)
}

/// The closures among the type arguments of a Rust name.
pub fn closures_in(name: &str) -> impl Iterator<Item = &str> {
    let ends = name.match_indices("{closure_env#").filter_map(|(start, _)| Some(start + name[start..].find('}')?));
    ends.map(|end| path_ending(&name[..=end]))
}

/// The qualified name with which `text` ends.
fn path_ending(text: &str) -> &str {
    let mut depth = 0;
    for (index, letter) in text.char_indices().rev() {
        if depth == 0 && "<(, &".contains(letter) {
            return &text[index + 1..];
        }
        depth += i32::from(")>}]".contains(letter)) - i32::from("(<{[".contains(letter));
    }
    text
}

fn without_brackets(text: &str) -> String {
    let (mut kept, mut depth) = (String::new(), 0u32);
    for letter in text.chars() {
        match letter {
            '(' | '<' | '{' | '[' => depth += 1,
            ')' | '>' | '}' | ']' => depth = depth.saturating_sub(1),
            _ if depth == 0 => kept.push(letter),
            _ => continue,
        }
    }
    kept
}

/// A path without what is in brackets. A closure or lambda goes by the name of the function that it is written in.
pub fn bare_path(text: &str) -> String {
    let text = without_brackets(text);
    let path = text.split(' ').next_back().unwrap_or_default();
    let parts: Vec<_> = path.split("::").filter(|part| !part.is_empty()).collect();
    parts.join("::")
}

fn short_rust(name: &str) -> String {
    let name = name.replace("->", "");
    // A method's name begins with `<Type>` or `<Type as Trait>`.
    let own_type = name.strip_prefix('<').and_then(|rest| rest.split(['<', '>']).next()?.split(" as ").next());
    bare_path(&format!("{}{name}", own_type.unwrap_or_default()))
}

/// The operators whose names have brackets or spaces, and a word that stands in for each while brackets are removed.
const OPERATORS: [&str; 17] = [
    "operator()",
    "operator[]",
    "operator<=>",
    "operator<<=",
    "operator>>=",
    "operator<<",
    "operator>>",
    "operator<=",
    "operator>=",
    "operator->*",
    "operator->",
    "operator<",
    "operator>",
    "operator new[]",
    "operator delete[]",
    "operator new",
    "operator delete",
];

fn short_cpp(name: &str) -> String {
    let stand_in = |index| format!("operator#{index}#");
    let mut name =
        name.replace("(anonymous namespace)::", "").replace(" const", "").replace(") &&", ")").replace(") &", ")");
    for (index, operator) in OPERATORS.iter().enumerate() {
        name = name.replace(operator, &stand_in(index));
    }
    // One template, such as a library's `parallel_for`, serves many callers; the lambda that it is given names one.
    let lambda = ["::{lambda(", "::$_"].iter().filter_map(|mark| name.find(mark)).min();
    let owner = lambda.map(|end| bare_path(path_ending(&name[..end])));
    let mut short = bare_path(&name);
    match owner {
        Some(owner) if short.starts_with(&owner) => short = owner,
        Some(owner) => short = format!("{short}<{owner}>"),
        None => short = short.trim_start_matches(['*', '&']).into(),
    }
    for (index, operator) in OPERATORS.iter().enumerate() {
        short = short.replace(&stand_in(index), operator);
    }
    short
}

/// `__pyx_pf_7sklearn_7cluster_2fit` is `sklearn.cluster.fit`: each module or class has its length before it, and the
/// function may have a serial number. Of a long path, the package and the last two parts are kept.
fn cython(name: &str) -> Option<String> {
    let marks = ["__pyx_f_", "__pyx_pf_", "__pyx_pw_", "__pyx_gb_"];
    let mut rest = marks.iter().find_map(|mark| Some(name.split_once(mark)?.1))?;
    let mut parts: Vec<&str> = Vec::new();
    while let Some((part, after)) = counted_part(rest) {
        // `4find_node` could be `find.node`, but below a class it is a method with a serial number.
        let is_class = |part: &&str| part.starts_with(char::is_uppercase);
        if parts.last().is_some_and(is_class) && !after.starts_with(char::is_numeric) {
            break;
        }
        parts.push(part);
        rest = after;
    }
    parts.push(rest.trim_start_matches(char::is_numeric));
    Some(match parts[..] {
        [package, _, .., scope, function] => format!("{package}…{scope}.{function}"),
        _ => parts.join("."),
    })
}

/// Splits `7cluster_rest` into `cluster` and `rest`.
fn counted_part(text: &str) -> Option<(&str, &str)> {
    let (length, rest) = text.split_at(text.find(|letter: char| !letter.is_ascii_digit())?);
    let (part, after) = rest.split_at_checked(length.parse().ok()?)?;
    Some((part, after.strip_prefix('_').filter(|after| !after.is_empty())?))
}

/// gfortran's `__solver_MOD_step` and flang's `_QMsolverPstep`. Fortran's own names are in lower case in both.
fn fortran(name: &str) -> Option<String> {
    if let Some(scopes) = name.strip_prefix("_Q").filter(|rest| rest.starts_with(['M', 'F', 'P', 'Q'])) {
        let parts: Vec<_> = scopes.split(char::is_uppercase).filter(|part| !part.is_empty()).collect();
        return Some(parts.join("::"));
    }
    let (module, procedure) = name.strip_prefix("__")?.split_once("_MOD_")?;
    Some(format!("{module}::{procedure}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_of_each_language_become_short() {
        for (symbol, expected) in [
            ("f", "f"),
            ("__GI___libc_read", "__libc_read"),
            ("__GI_epoll_wait", "epoll_wait"),
            ("solve._omp_fn.3", "solve"),
            ("main.omp_outlined_debug__", "main"),
            (".omp_task_entry.", ".omp_task_entry."),
            (".omp_task_entry..3", ".omp_task_entry..3"),
            ("_ZNKSt6vectorIiSaIiEE4sizeEv", "std::vector::size"),
            ("_ZN12_GLOBAL__N_14stepIdEEPT_S2_._omp_fn.0", "step"),
            ("_ZN4GridIdElsERKS0_", "Grid::operator<<"),
            ("_ZNK4GridclEii", "Grid::operator()"),
            ("each<main()::<lambda(int)> >", "each"),
            ("_ZZ4mainENKUliE_clEi", "main"),
            ("_ZN2at12parallel_forIZNS_6native3addEPfEUlllE_EEvllRKT_._omp_fn.0", "at::parallel_for<at::native::add>"),
            ("__pyx_fuse_0__pyx_f_7sklearn_7cluster_14_k_means_lloyd__update", "sklearn…_k_means_lloyd._update"),
            ("__pyx_pf_4tree_6Grower_4find_node._omp_fn.1", "tree.Grower.find_node"),
            ("__solver_MOD_step._omp_fn.0", "solver::step"),
            ("_QMsolverPstep..omp_par", "solver::step"),
            ("_ZN4hang4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE", "hang::main"),
            ("_RNCNvCs1234_4hang4main0B3_", "hang::main"),
        ] {
            assert_eq!(short(symbol), expected);
        }
        for symbol in ["count", "count.0", "main.count", "_ZL5count", "_ZZ4mainE5count", "__solver_MOD_count"] {
            assert_eq!(variable(symbol).as_deref(), Some("count"));
        }
        assert_eq!(short_rust("<a::Grid<f64> as core::ops::Add>::add::<fn() -> u8>"), "a::Grid::add");
        assert_eq!(short(&"é".repeat(500)).chars().count(), LONGEST + 1);
    }
}
