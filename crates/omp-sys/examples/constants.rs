//! Prints every constant of OpenMP, OMPT and OMPD under its C name.

use omp_sys::{omp, ompd, ompt};

fn main() {
    for enumeration in [omp::ENUMERATIONS, ompt::ENUMERATIONS, ompd::ENUMERATIONS].into_iter().flatten() {
        println!("{}", enumeration.name);
        for (name, value) in enumeration.values {
            println!("  {} = {value}", name.to_string_lossy());
        }
    }
}
