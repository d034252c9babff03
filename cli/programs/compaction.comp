// Packs the odd values into LDS by ballots, with one atomic for each subgroup, and digests them in any order.
//: {"kind": "cross-lane", "groups": 16384, "buffers": [{"words": 1024, "fill": "u32"}, {"words": 1, "check": "u32"}]}
#version 460
#extension GL_KHR_shader_subgroup_ballot : require
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Values { uint values[]; };
layout(binding = 1) writeonly buffer Results { uint results[]; };
shared uint kept[1024], count, digest;
void main() {
    uint lane = gl_LocalInvocationID.x;
    if (lane == 0) count = digest = 0;
    barrier();
    for (uint i = lane; i < 1024; i += 256) {
        uint value = values[gl_WorkGroupID.x * 1024 + i], base = 0;
        uvec4 odd = subgroupBallot((value & 1) != 0);
        if (subgroupElect()) base = atomicAdd(count, subgroupBallotBitCount(odd));
        base = subgroupBroadcastFirst(base);
        if ((value & 1) != 0) kept[base + subgroupBallotExclusiveBitCount(odd)] = value;
    }
    barrier();
    uint sum = 0;
    for (uint i = lane; i < count; i += 256) sum += kept[i] * kept[i];
    atomicAdd(digest, sum);
    barrier();
    if (lane == 0) results[gl_WorkGroupID.x] = digest + count;
}
