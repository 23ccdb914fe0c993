//! The grammars of `OMP_DEFAULT_DEVICE` and `OMP_AVAILABLE_DEVICES`. The host is the only device that they can select.

use super::INT_MAX;
use super::parse::{self, Parsed};
use omp_sys::omp::{HOST_UID, INITIAL_DEVICE, INVALID_DEVICE};
use std::path::Path;

pub const DEFAULT_FORMS: &str =
    "a device number, initial, invalid, default or traits such as kind(gpu)&&!arch(gfx90a), or a list of those";
pub const AVAILABLE_FORMS: &str =
    "a list of * and traits such as kind(gpu)&&vendor(amd), each with an optional [index]";

const DEEPEST_GROUP: u32 = 32;
/// The standard's kinds of device, and whether the host is one.
const KINDS: [(&str, bool); 6] =
    [("host", true), ("cpu", true), ("any", true), ("nohost", false), ("gpu", false), ("fpga", false)];
const KIND_NAMES: &str = "host, nohost, cpu, gpu, fpga or any";

/// What `OMP_DEFAULT_DEVICE` comes to.
#[derive(Clone, Copy)]
pub struct Choice {
    /// None for the word `default`.
    pub device: Option<i32>,
    /// Another device than the host could have changed the outcome.
    pub passed_over_devices: bool,
}

/// The first item that names a device counts. `root` is that of the file system.
pub fn default_device(text: &str, root: &Path) -> Parsed<Choice> {
    let is_number = |text: &str| !text.starts_with(|letter: char| letter.is_alphabetic() || "!(*".contains(letter));
    let number = |text: &str| parse::number(text, 0..=INT_MAX).map(|device| device as i32);
    // A number on its own may name one of libomptarget's devices.
    if is_number(text) && !text.contains(',') {
        return Ok(Choice { device: Some(number(text)?), passed_over_devices: false });
    }
    let named = |device| Some(Choice { device, passed_over_devices: false });
    let items = parse::list(text, |item| {
        Ok(match item {
            "default" => named(None),
            "initial" => named(Some(INITIAL_DEVICE)),
            "invalid" => named(Some(INVALID_DEVICE)),
            _ if is_number(item) => {
                if number(item)? == 0 {
                    named(Some(0))
                } else {
                    None
                }
            }
            _ => {
                selects_host(item, root)?.then_some(Choice { device: Some(INITIAL_DEVICE), passed_over_devices: true })
            }
        })
    })?;
    let device = items.iter().flatten().next().map_or(Some(INVALID_DEVICE), |choice| choice.device);
    Ok(Choice { device, passed_over_devices: items[0].is_none_or(|first| first.passed_over_devices) })
}

/// The list without its spaces. It orders devices other than the host, so there is nothing more to take from it.
pub fn available_devices(text: &str, root: &Path) -> Parsed<String> {
    parse::list(text, |item| selects_host(item, root))?;
    let list: String = text.split_whitespace().collect();
    if list.contains("kind(host)") || list.contains("device_num(") {
        return Err("kind(host) and device_num are for OMP_DEFAULT_DEVICE only".into());
    }
    Ok(list)
}

/// Whether the host is among the devices that `*` or traits, and a subscript after them, select.
fn selects_host(item: &str, root: &Path) -> Parsed<bool> {
    let (traits, subscript) = item.strip_suffix(']').and_then(|item| item.rsplit_once('[')).unwrap_or((item, ":"));
    let bound = |text: &str| Some(text).filter(|text| !text.trim().is_empty()).map(|it| parse::number(it, 0..=INT_MAX));
    let bounds = subscript.split(':').map(|text| bound(text).transpose()).collect::<Parsed<Vec<_>>>()?;
    let takes_first = match bounds[..] {
        [Some(index)] => index == 0,
        [first, length] | [first, length, _] => first.unwrap_or(0) == 0 && length != Some(0),
        _ => return Err(format!("{:?} is no index or array section", parse::excerpt(subscript))),
    };
    let mut reader = Traits { rest: traits, root };
    let matches = !reader.skip("*") && reader.group(0)?;
    match reader.rest.trim() {
        "" => Ok(matches && takes_first),
        rest => Err(format!("{:?} is out of place", parse::excerpt(rest))),
    }
}

/// Reads a trait specification, and finds whether the host meets it.
struct Traits<'a> {
    rest: &'a str,
    root: &'a Path,
}

impl Traits<'_> {
    fn skip(&mut self, sign: &str) -> bool {
        self.rest.trim_start().strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    /// Operands joined by `&&` or by `||`, but not by both.
    fn group(&mut self, depth: u32) -> Parsed<bool> {
        let mut matches = self.operand(depth)?;
        let needs_all = self.rest.trim_start().starts_with("&&");
        while self.skip(if needs_all { "&&" } else { "||" }) {
            let next = self.operand(depth)?;
            matches = if needs_all { matches && next } else { matches || next };
        }
        if self.skip("&&") || self.skip("||") {
            Err("it mixes && and || without parentheses".into())
        } else {
            Ok(matches)
        }
    }

    fn operand(&mut self, depth: u32) -> Parsed<bool> {
        let is_negated = self.skip("!");
        let matches = if self.skip("(") {
            if depth == DEEPEST_GROUP {
                return Err(format!("its parentheses nest more than {DEEPEST_GROUP} deep"));
            }
            self.group(depth + 1)?
        } else {
            let (name, rest) = self.rest.split_once('(').map_or_else(|| parse::word(self.rest, &[]), Ok)?;
            let (value, rest) = rest.split_at(rest.find(')').unwrap_or(rest.len()));
            self.rest = rest;
            self.host_has(name, omp_sys::text::unwrapped(value))?
        };
        if self.skip(")") { Ok(matches != is_negated) } else { Err("a parenthesis is not closed".into()) }
    }

    fn host_has(&self, name: &str, value: &str) -> Parsed<bool> {
        let processor_has = |fields: &[&str], test: &dyn Fn(&str) -> bool| {
            let text = std::fs::read_to_string(self.root.join("proc/cpuinfo")).unwrap_or_default().to_ascii_lowercase();
            let mut lines = text.lines().filter_map(|line| line.split_once(':'));
            lines.find(|(field, _)| fields.contains(&field.trim())).is_some_and(|(_, it)| it.split(' ').any(test))
        };
        Ok(match name.trim() {
            _ if value.is_empty() => return Err("a trait has no value".into()),
            "kind" => parse::word(value, &KINDS).map_err(|cause| format!("{cause}, as a kind is {KIND_NAMES}"))?,
            "arch" => value == std::env::consts::ARCH,
            // Compilers write sse4.2 for the kernel's sse4_2.
            "isa" => processor_has(&["flags", "features"], &|flag| flag == value.replace(['.', '-'], "_")),
            "vendor" => processor_has(&["vendor_id"], &|vendor| vendor.ends_with(value)),
            "uid" => value.as_bytes().eq_ignore_ascii_case(HOST_UID.to_bytes()),
            "device_num" => parse::number(value, 0..=INT_MAX)? == 0,
            _ => parse::word(name, &[])?,
        })
    }
}
