//! Writes the C headers and the Fortran module from the tables of `omp-sys`.

use omp_sys::{Enumeration, omp, ompd, ompt};

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Fortran,
    C,
    Text,
}

struct Routine {
    section: Section,
    name: &'static str,
    /// Each one's name and kind.
    parameters: &'static [(&'static str, &'static str)],
    result: Option<&'static str>,
}

macro_rules! describe {
    (fortran $fortran:tt by_value $by_value:tt c $c:tt text $text:tt) => {
        [describe!(Fortran $fortran), describe!(C $by_value), describe!(C $c), describe!(Text $text)]
            .into_iter().flatten().collect()
    };
    ($section:ident { $($name:ident($($argument:ident: $Kind:ident),*) $(-> $Result:ident)?;)* }) => {
        vec![$(Routine {
            section: Section::$section,
            name: stringify!($name),
            parameters: &[$((stringify!($argument), stringify!($Kind))),*],
            result: None$(.or(Some(stringify!($Result))))?,
        }),*]
    };
}

fn routines() -> Vec<Routine> {
    omp_sys::routines!(describe)
}

/// A kind's C type, its Fortran type, and the attributes that it has as an argument where those are not the usual.
fn spell(kind: &str) -> (&'static str, &'static str, Option<&'static str>) {
    let (array, out) = (Some(", intent(in), dimension(*)"), Some(", intent(out)"));
    match kind {
        "Int" => ("int", "integer(4)", None),
        "Logical" => ("int", "logical(4)", None),
        "Double" => ("double", "real(8)", None),
        "Size" => ("size_t", "integer(8)", None),
        "IntPtr" => ("omp_intptr_t", "integer(8)", None),
        "Sched" => ("omp_sched_t", "integer(4)", None),
        "Bind" => ("omp_proc_bind_t", "integer(4)", None),
        "Hint" => ("omp_sync_hint_t", "integer(4)", None),
        "PauseKind" => ("omp_pause_resource_t", "integer(4)", None),
        "Property" => ("omp_interop_property_t", "integer(4)", None),
        "Access" => ("omp_access_t", "integer(4)", None),
        "Lifetime" => ("omp_mempartitioner_lifetime_t", "integer(4)", None),
        "Allocator" => ("omp_allocator_handle_t", "integer(8)", None),
        "Memspace" => ("omp_memspace_handle_t", "integer(8)", None),
        "Interop" => ("omp_interop_t", "integer(8)", None),
        "Event" => ("omp_event_handle_t", "integer(8)", Some(", value")),
        "Pointer" => ("void *", "type(c_ptr)", None),
        "ConstPointer" => ("const void *", "type(c_ptr)", None),
        "Depends" => ("omp_depend_t *", "type(*)", Some(", optional, dimension(*)")),
        "Ints" => ("const int *", "integer(4)", array),
        "Sizes" => ("const size_t *", "integer(8)", array),
        "Traits" => ("const omp_alloctrait_t *", "type(*)", array),
        "SchedOut" => ("omp_sched_t *", "integer(4)", out),
        "IntOut" => ("int *", "integer(4)", out),
        "IntsOut" => ("int *", "integer(4)", Some(", intent(out), dimension(*)")),
        "ResultOut" => ("omp_interop_rc_t *", "integer(4)", Some(", optional")),
        "LockRef" => ("omp_lock_t *", "integer(4)", Some("")),
        "NestLockRef" => ("omp_nest_lock_t *", "integer(8)", Some("")),
        "MaskRef" => ("kmp_affinity_mask_t *", "integer(8)", Some("")),
        "PartitionerOut" => ("omp_mempartitioner_t *", "integer(8)", Some("")),
        "PartitionerRef" => ("const omp_mempartitioner_t *", "integer(8)", Some(", intent(in)")),
        "PartitionOut" => ("omp_mempartition_t *", "integer(8)", Some("")),
        "PartitionRef" => ("const omp_mempartition_t *", "integer(8)", Some(", intent(in)")),
        "ComputeProcedure" => ("omp_mempartitioner_compute_proc_t", "", None),
        "ReleaseProcedure" => ("omp_mempartitioner_release_proc_t", "", None),
        "Text" => ("const char *", "", None),
        "Buffer" => ("char *", "", None),
        _ => panic!("the table of routines has an unknown kind, {kind}"),
    }
}

/// Old spellings, and values that the Rust enums cannot hold.
const EXTRAS: &[(&str, &str, &str)] = &[
    ("omp_sched_t", "omp_sched_monotonic", "0x80000000U"),
    ("omp_proc_bind_t", "omp_proc_bind_master", "2"),
    ("omp_alloctrait_value_t", "omp_atv_sequential", "5"),
    ("omp_alloctrait_value_t", "omp_atv_default", "UINTPTR_MAX"),
    ("omp_allocator_handle_t", "ferromp_allocator_max", "UINTPTR_MAX"),
    ("omp_memspace_handle_t", "omp_null_mem_space", "0"),
    ("omp_memspace_handle_t", "ferromp_memspace_max", "UINTPTR_MAX"),
    ("omp_event_handle_t", "ferromp_event_max", "UINTPTR_MAX"),
    ("omp_interop_property_t", "omp_ipr_first", "-9"),
    ("omp_interop_fr_t", "omp_ifr_last", "7"),
    ("ompt_callbacks_t", "ompt_callback_master", "21"),
];

fn constants(enumeration: &Enumeration) -> Vec<(String, String)> {
    let own = enumeration.values.iter().map(|(name, value)| (name.to_string_lossy().into(), value.to_string()));
    own.chain(EXTRAS.iter().filter(|extra| extra.0 == enumeration.name).map(|extra| (extra.1.into(), extra.2.into())))
        .collect()
}

fn c_enumerations<'a>(enumerations: impl Iterator<Item = &'a Enumeration>) -> String {
    let spell = |enumeration: &Enumeration| {
        let values: Vec<_> = constants(enumeration).iter().map(|(name, value)| format!("  {name} = {value}")).collect();
        format!("__extension__ typedef enum {0} {{\n{1}\n}} {0};\n", enumeration.name, values.join(",\n"))
    };
    enumerations.map(spell).collect::<Vec<_>>().join("\n")
}

pub fn omp_h() -> String {
    let prototype = |routine: &Routine| {
        // In C++ the memory routines' allocators are optional.
        let has_defaults =
            routine.section == Section::C && (routine.name.ends_with("alloc") || routine.name == "omp_free");
        let parameter = |&(name, kind): &(&str, &str)| {
            format!(
                "{} {name}{}",
                spell(kind).0,
                if has_defaults && kind == "Allocator" { " FERROMP_OR_NULL_ALLOCATOR" } else { "" }
            )
        };
        let parameters = routine.parameters.iter().map(parameter).reduce(|list, next| list + ", " + &next);
        let result = routine.result.map_or("void", |kind| spell(kind).0);
        format!("{result} {}({});\n", routine.name, parameters.as_deref().unwrap_or("void")).replace("* ", "*")
    };
    let event = Enumeration { name: "omp_event_handle_t", values: &[] };
    include_str!("../../crates/omp-sys/include/omp.h.in")
        .replace("@ENUMERATIONS@", &c_enumerations(omp::ENUMERATIONS.iter().chain([&event])))
        .replace("@ROUTINES@", &routines().iter().map(prototype).collect::<String>())
}

pub fn omp_tools_h() -> String {
    let enumerations = c_enumerations(ompt::ENUMERATIONS.iter().chain(ompd::ENUMERATIONS));
    include_str!("../../crates/omp-sys/include/omp-tools.h.in")
        .replace("@ENUMERATIONS@", &enumerations)
        .replace("@TRACING@", include_str!("../../crates/omp-sys/include/omp-tools-tracing.h.in"))
}

fn fortran_constants() -> Vec<String> {
    let kinds = [
        (4, "lock sched proc_bind sync_hint lock_hint pause_resource alloctrait_key control_tool control_tool_result"),
        (4, "interop_fr interop_property interop_rc impex access mempartitioner_lifetime"),
        (8, "nest_lock allocator_handle memspace_handle alloctrait_val event_handle interop"),
        (8, "mempartition mempartitioner"),
        (16, "depend"),
    ];
    let kinds = kinds.iter().flat_map(|(size, names)| {
        names.split(' ').map(move |name| format!("integer, parameter :: omp_{name}_kind = {size}"))
    });
    let mut lines: Vec<_> = kinds.collect();
    for enumeration in omp::ENUMERATIONS {
        let size = if enumeration.name.contains("handle") || enumeration.name.contains("value") { 8 } else { 4 };
        for (name, value) in constants(enumeration).iter().filter(|(name, _)| name.starts_with("omp_")) {
            let value = value.replace("UINTPTR_MAX", "-1").replace("0x80000000U", "ibset(0, 31)");
            lines.push(format!("integer({size}), parameter :: {name} = {value}"));
        }
    }
    let others = [
        ("openmp_version", omp_sys::OPENMP_VERSION as i32),
        ("omp_initial_device", -1),
        ("omp_invalid_device", -2),
        ("omp_default_device", -5),
        ("omp_unassigned_thread", -2),
        ("omp_curr_progress_width", 1),
    ];
    lines.extend(others.map(|(name, value)| format!("integer, parameter :: {name} = {value}")));
    lines.push("integer(8), parameter :: omp_interop_none = 0".into());
    lines.extend(include_str!("../../crates/omp-sys/include/omp_lib_types.f90.in").lines().map(String::from));
    lines
}

fn fortran_type(kind: &str, is_c: bool) -> &'static str {
    match spell(kind).1 {
        "integer(4)" if is_c => "integer(c_int)",
        "integer(8)" if is_c => "integer(c_size_t)",
        other => other,
    }
}

fn declarations(parameters: &[(&str, &str)], is_c: bool) -> Vec<String> {
    let usual = if is_c { ", value" } else { ", intent(in)" };
    let declare = |(name, kind): &(&str, &str)| {
        format!("{}{} :: {name}", fortran_type(kind, is_c), spell(kind).2.unwrap_or(usual))
    };
    parameters.iter().map(declare).collect()
}

fn fortran_interfaces() -> Vec<String> {
    let mut lines = vec!["interface".to_owned()];
    // Fortran's `omp_control_tool` has one argument less than C's.
    let is_described = |routine: &&Routine| routine.section != Section::Text && routine.name != "omp_control_tool";
    for routine in routines().iter().filter(is_described) {
        let (is_c, unit) =
            (routine.section == Section::C, if routine.result.is_some() { "function" } else { "subroutine" });
        let names: Vec<_> = routine.parameters.iter().map(|parameter| parameter.0).collect();
        lines.push(format!("{unit} {}({}){}", routine.name, names.join(", "), if is_c { " bind(c)" } else { "" }));
        lines.extend(is_c.then(|| "use, intrinsic :: iso_c_binding".into()));
        lines.extend(routine.result.map(|kind| format!("{} :: {}", fortran_type(kind, is_c), routine.name)));
        lines.extend(declarations(routine.parameters, is_c));
        lines.push(format!("end {unit}"));
    }
    lines.extend(include_str!("../../crates/omp-sys/include/omp_lib_text.f90.in").lines().map(String::from));
    lines.push("end interface".into());
    lines
}

/// Lays statements out so that they are valid in fixed and in free form: from column 7, continued with `&` in
/// columns 73 and 6.
fn fortran_source(statements: impl IntoIterator<Item = String>) -> String {
    let lay_out = |statement: String| {
        let parts: Vec<_> = statement.as_bytes().chunks(66).map(String::from_utf8_lossy).collect();
        format!("      {}\n", parts.join("&\n     &"))
    };
    "! The OpenMP API, for Ferromp. MIT OR Apache-2.0.\n".to_owned()
        + &statements.into_iter().map(lay_out).collect::<String>()
}

pub fn omp_lib_h() -> String {
    fortran_source([fortran_constants(), fortran_interfaces()].concat())
}

/// Compilers differ in how a function gives a string, so the module has procedures of its own around those of C.
fn fortran_string_functions() -> Vec<String> {
    let mut text = include_str!("../../crates/omp-sys/include/omp_lib_strings.f90.in").to_owned();
    for Routine { name, parameters, .. } in routines().iter().filter(|routine| routine.result == Some("Text")) {
        let names = parameters.iter().map(|parameter| parameter.0).collect::<Vec<_>>().join(", ");
        let (own, of_c) = (declarations(parameters, false).join("\n"), declarations(parameters, true).join("\n"));
        text += &format!(
            "function {name}({names}) result(text)
             character(len=:), pointer :: text
             {own}
             interface
             function c_{name}({names}) bind(c, name='{name}')
             use, intrinsic :: iso_c_binding
             type(c_ptr) :: c_{name}
             {of_c}
             end function
             end interface
             text => ferromp_text(c_{name}({names}))
             end function\n"
        );
    }
    text.lines().map(|line| line.trim().to_owned()).collect()
}

pub fn omp_lib_f90() -> String {
    let lines = |text: &str| text.lines().map(String::from).collect::<Vec<_>>();
    let between = lines("end module\nmodule omp_lib\nuse omp_lib_kinds\nimplicit none");
    fortran_source(
        [
            lines("module omp_lib_kinds\nimplicit none"),
            fortran_constants(),
            between,
            fortran_interfaces(),
            fortran_string_functions(),
            lines("end module"),
        ]
        .concat(),
    )
}
