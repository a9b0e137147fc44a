//! Packs the program's relocations where the system can read them so, which takes a sixth off each run of a hook.

use std::env::var;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Another target or linker may be meant for an older system than this one.
    let is_for_this_system = var("TARGET") == var("HOST") && var("RUSTC_LINKER").is_err();
    let uses_glibc = var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu"));
    if is_for_this_system && uses_glibc && glibc_minor_version().is_some_and(|minor| minor >= 36) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc_minor_version() -> Option<u32> {
    let printed = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout;
    str::from_utf8(&printed).ok()?.trim().split('.').nth(1)?.parse().ok()
}
