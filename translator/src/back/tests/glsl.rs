//! How the GLSL reads.

use crate::Target;
use crate::ir::parse::parse;

/// Checks the body of `main`, which must also compile.
fn check(ir: &str, expected: &str) {
    let program = parse(ir);
    super::compile(&program, &Target::default());
    let text = crate::back::glsl::emit(&program, &Target::default(), &[]).unwrap();
    let lines = |text: &str| text.trim().lines().map(|line| line.trim().to_owned()).collect::<Vec<_>>();
    let body = text.split_once("void main() {\n").unwrap().1.strip_suffix("}\n").unwrap();
    assert_eq!(lines(body), lines(expected), "{text}");
}

#[test]
fn parentheses_and_casts_appear_only_where_needed() {
    check(
        "v1: I32 = Load(m0,Word) true 0 0
         v2: I32 = IAdd v1 0xfffffffe
         v3: I32 = IMul v2 3
         v4: I32 = SShr v3 1
         v5: I32 = ISub v1 v4
         Store(m0,Word) true 0 1 v5
         v6: I32 = Load(m0,Word) true 0 2
         v7: F32 = FAdd v6 0.5f
         v8: F32 = FAdd v6 v7
         Store(m0,Word) true 0 3 v8",
        "uint u0 = buf0[0];
         buf0[1] = u0 - (int((u0 - 2) * 3) >> 1);
         float f1 = buf0f[2];
         buf0f[3] = f1 + (f1 + 0.5);",
    );
}

#[test]
fn nothing_moves_across_a_store() {
    check(
        "v1: I32 = Load(m0,Word) true 0 0
         Store(m0,Word) true 0 0 5
         Store(m0,Word) true 0 1 v1",
        "uint u0 = buf0[0];
         buf0[0] = 5;
         buf0[1] = u0;",
    );
}

#[test]
fn one_guard_is_one_if() {
    check(
        "v1: I32 = Input(Builtin(LocalInvocationId),0) _
         v2: Bool = ULt v1 10
         v3: I32 = Load(m0,Word) v2 0 v1
         v4: I32 = IMul v3 v3
         Store(m1,Word) v2 0 v1 v4
         Barrier
         v5: I32 = Load(m1,Word) v2 0 3
         v6: I32 = IAdd v5 v3
         Store(m0,Word) true 0 v1 v6",
        "bool b0 = gl_LocalInvocationID.x < 10;
         uint u1 = 0;
         if (b0) {
             u1 = buf0[gl_LocalInvocationID.x];
             lds0[gl_LocalInvocationID.x] = u1 * u1;
         }
         groupMemoryBarrier();
         barrier();
         uint u2 = b0 ? lds0[3] : 0;
         buf0[gl_LocalInvocationID.x] = u2 + u1;",
    );
}

#[test]
fn a_counter_is_one_variable() {
    check(
        "jump b1(0,1)
         b1:
         v1: I32 = Phi
         v2: I32 = Phi
         v3: I32 = IMul v2 v1
         v4: I32 = IAdd v1 1
         v5: Bool = ULt v4 8
         branch v5 b1(v4,v3) b2
         b2:
         Store(m0,Word) true 0 0 v3",
        "uint u0 = 0;
         uint u1 = 1;
         do {
             u1 *= u0;
             u0++;
         } while (u0 < 8);
         buf0[0] = u1;",
    );
}

#[test]
fn a_phi_that_only_feeds_itself_is_left_out_with_all_that_it_takes() {
    check(
        "v0: I32 = Load(m0,Word) true 0 1
         jump b1(0,v0)
         b1:
         v1: I32 = Phi
         v2: I32 = Phi
         v3: I32 = IMul v2 v2
         v4: I32 = IAdd v1 1
         Store(m0,Word) true 0 0 v4
         v5: Bool = ULt v4 8
         branch v5 b1(v4,v3) b2
         b2:",
        "uint u0 = 0;
         do {
             u0++;
             buf0[0] = u0;
         } while (u0 < 8);",
    );
}

#[test]
fn a_chain_of_comparisons_is_a_switch() {
    check(
        "v1: I32 = Load(m0,Word) true 0 0
         v2: Bool = IEq v1 1
         branch v2 b4(10) b1
         b1:
         v3: Bool = INe v1 2
         branch v3 b2 b4(20)
         b2:
         v4: Bool = IEq 7 v1
         branch v4 b4(70) b3
         b3:
         jump b4(0)
         b4:
         v5: I32 = Phi
         v6: I32 = ByteSwap v5
         Store(m0,Word) true 0 1 v6",
        "uint u0 = buf0[0];
         uint u1;
         switch (u0) {
         case 1:
             u1 = 10;
             break;
         case 2:
             u1 = 20;
             break;
         case 7:
             u1 = 70;
             break;
         default:
             u1 = 0;
         }
         buf0[1] = byteSwap(u1);",
    );
}

#[test]
fn like_floats_are_written_as_vectors() {
    check(
        "v1: F32x3 = Load(m0,Word) true 0 0
         v2: F32 = Load(m0,Word) true 0 3
         v3: F32 = Extract(0) v1
         v4: F32 = Extract(1) v1
         v5: F32 = Extract(2) v1
         v6: F32 = FMul v5 v2
         v7: F32 = FMul v2 v4
         v8: F32 = FMul v3 v2
         v9: F32 = FSub v6 v7
         v10: F32 = FMul v9 v8
         v11: F32 = FAdd v6 v7
         v12: F32 = FMul v11 v8
         v13: F32 = FDiv v10 v12
         Store(m0,Word) true 0 4 v13",
        "vec3 v0 = buf0f_vec3(0);
         float f1 = buf0f[3];
         precise vec3 v2 = v0.zyx * f1;
         buf0f[4] = (v2.x - v2.y) * v2.z / ((v2.x + v2.y) * v2.z);",
    );
}

#[test]
fn opposite_guards_are_an_else_and_signed_users_make_an_int() {
    check(
        "v1: I32 = Load(m0,Word) true 0 0
         v2: Bool = SLt v1 0xfffffffd
         v3: Bool = Not v2
         v4: I32 = SMax v1 0xfffffff7
         Store(m0,Word) v2 0 1 v4
         Store(m0,Word) v2 0 2 v1
         Store(m0,Word) v3 0 3 7",
        "int i0 = int(buf0[0]);
         bool b1 = i0 < -3;
         if (b1) {
             buf0[1] = max(i0, -9);
             buf0[2] = i0;
         } else {
             buf0[3] = 7;
         }",
    );
}
