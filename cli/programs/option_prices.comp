// Black-Scholes prices summed over many maturities: logarithms, exponentials and divisions.
//: {"kind": "arithmetic", "groups": 16384, "buffers": [{"words": 1024, "fill": "f32"},
//:  {"words": 256, "check": "f32", "abs": 0.05, "rel": 1e-3}]}
#version 460
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Options { vec4 options[]; };
layout(binding = 1) writeonly buffer Results { float results[]; };
float normal_below(float d) {
    float k = 1.0 / (1.0 + 0.2316419 * abs(d));
    float series = k * (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))));
    float tail = 0.39894228 * exp(-0.5 * d * d) * series;
    return d > 0.0 ? 1.0 - tail : tail;
}
void main() {
    uint id = gl_GlobalInvocationID.x;
    vec4 option = options[id] * vec4(20, 20, 0.05, 0.4) + vec4(10, 10, 0.01, 0.1);
    float sum = 0.0;
    for (uint month = 1; month <= 48; month++) {
        float years = float(month) / 12.0, spread = option.w * sqrt(years);
        float d = (log(option.x / option.y) + (option.z + 0.5 * option.w * option.w) * years) / spread;
        sum += option.x * normal_below(d) - option.y * exp(-option.z * years) * normal_below(d - spread);
    }
    results[id] = sum;
}
