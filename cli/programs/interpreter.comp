// Each lane interprets bytecode of its own: a switch inside a loop.
//: {"kind": "divergent", "groups": 8192, "buffers": [{"words": 4096, "fixed": true, "fill": "u32"},
//:  {"words": 256, "check": "u32"}]}
#version 460
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Code { uint code[]; };
layout(binding = 1) writeonly buffer Results { uint results[]; };
void main() {
    uint id = gl_GlobalInvocationID.x, pc = id * 7, a = id, b = 1;
    for (uint fuel = 128; fuel > 0; fuel--) {
        uint word = code[pc++ & 4095], operand = word >> 8;
        switch (word & 7) {
        case 0: a += operand; break;
        case 1: a ^= b; break;
        case 2: b = a * 33 + operand; break;
        case 3: a = a << 5 | a >> 27; break;
        case 4: if ((a & 1) != 0) pc += operand; break;
        case 5: b = max(a, b) - min(a, operand); break;
        case 6: for (uint n = operand & 3; n > 0; n--) a += b >> n; break;
        default: if ((b & 63) == 0) fuel = 1;
        }
    }
    results[id] = a ^ b;
}
