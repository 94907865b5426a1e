use super::{fault, kernel, parse};
use crate::machine::Kind;

#[test]
fn bad_accesses_fault() {
    for (access, expected) in [
        ("ld.global.u8 %r0, [%buffer+511];", None),
        ("ld.global.u8 %r0, [%buffer+512];", Some(Kind::IllegalAddress)),
        ("st.global.u8 [%buffer+-1], 0;", Some(Kind::IllegalAddress)),
        ("mov.u64 %d0, -8; st.global.u64 [%d0], 0;", Some(Kind::IllegalAddress)),
        ("mov.u64 %d0, tile; st.global.u8 [%d0], 0;", Some(Kind::IllegalAddress)),
        ("ld.global.u32 %r0, [%buffer+2];", Some(Kind::MisalignedAddress)),
        ("ld.global.v2.u64 {%d0, %d1}, [%buffer+8];", Some(Kind::MisalignedAddress)),
        ("st.shared.u8 [tile+255], 0;", None),
        ("st.shared.u8 [tile+256], 0;", Some(Kind::IllegalAddress)),
        ("ld.shared.u8 %r0, [tile+-1];", Some(Kind::IllegalAddress)),
        ("ld.shared.u16 %r0, [tile+1];", Some(Kind::MisalignedAddress)),
    ] {
        assert_eq!(fault(access), expected, "{access}");
    }
}

#[test]
fn a_barrier_needs_every_thread() {
    // Some threads of a warp stay away, and then a whole warp.
    for first_absent in [5, 32] {
        for body in ["@%p0 ret; bar.sync 0;", "@!%p0 bar.sync 0;", "@!%p0 bar.sync 0; @%p0 bar.sync 0;"] {
            let body = format!("setp.ge.u32 %p0, %index, {first_absent}; {body}");
            assert_eq!(fault(&body), Some(Kind::LaunchFailed), "{body}");
        }
    }
}

#[test]
fn an_endless_loop_times_out() {
    assert_eq!(fault("again: bra again;"), Some(Kind::Timeout));
}

#[test]
fn loose_unknown_and_ill_typed_statements_are_refused_at_load() {
    for statement in [
        "frobnicate.b32 %r0, %r1;",
        "add.f32 %r0, %r1, %r2;",
        "add.rz.f32 %r0, %r1, %r2;",
        "mul.rn.ftz.f32 %r0, %r1, %r2;",
        "div.full.f32 %r0, %r1, %r2;",
        "sqrt.approx.f32 %r0, %r1;",
        "cvt.rz.f16.f32 %h0, %r1;",
        "cvt.f32.s32 %r0, %r1;",
        "cvt.u64.u32 %r0, %r1;",
        "add.u32 %r0, %r1;",
        "add.u32 %r0, %r1, %d0;",
        "add.b32 %r0, %r1, 1;",
        "add.u32 %r0, %tid.x, 1;",
        "add.rn.f32 %r0, %r1, 0x3f800000;",
        "mov.u32 %r0, 0f3F800000;",
        "mov.u32 %r4, 0;",
        "shl.b64 %d0, %d1, %d2;",
        "setp.lt.b32 %p0, %r1, 1;",
        "setp.ltu.u32 %p0, %r1, 1;",
        "ld.global.u64 %r0, [%mine];",
        "ld.global.u32 %r0, [%r1];",
        "ld.global.v2.u8 {%r0, %h0}, [%mine];",
        "ld.global.v4.u64 {%d0, %d1, %d2, %d3}, [%mine];",
        "ld.param.u32 %r0, [params+8];",
        "ld.param.u32 %r0, [params+2];",
        "@%r0 ret;",
        "bra nowhere;",
        "twice: twice:",
        ".shared .b8 vast[49152];",
    ] {
        assert_eq!(
            parse(&kernel(statement), 90).err().map(|it| it.kind),
            Some(Kind::InvalidCode),
            "{statement}"
        );
    }
}

#[test]
fn a_module_must_be_whole_and_suit_the_device() {
    let source = kernel("ret;");
    assert!((0..source.len()).all(|len| parse(&source[..len], 90).is_err()));
    assert!(parse(&source, 90).is_ok() && parse(&source, 89).is_err());
    assert_eq!(parse(&source.replace("7.8", "8.0"), 90).err().map(|it| it.kind), Some(Kind::CodeTooNew));
}
