// Sums and maxima by subgroup reductions, whatever the subgroup's size.
//: {"kind": "cross-lane", "groups": 16384, "buffers": [{"words": 1024, "fill": "u32"}, {"words": 2, "check": "u32"}]}
#version 460
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Values { uvec4 values[]; };
layout(binding = 1) buffer Results { uint results[]; };
void main() {
    uvec4 v = values[gl_GlobalInvocationID.x];
    uint sum = subgroupAdd(v.x + v.y + v.z + v.w), most = subgroupMax(max(max(v.x, v.y), max(v.z, v.w)));
    if (subgroupElect()) {
        atomicAdd(results[2 * gl_WorkGroupID.x], sum);
        atomicMax(results[2 * gl_WorkGroupID.x + 1], most);
    }
}
