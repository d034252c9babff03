// Calls the parts of the C API that the examples do not. Its arguments are a Direct3D vertex shader, one with a
// constant buffer, and a PS4 vertex and pixel shader.

#include <cassert>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <iterator>
#include <string>
#include <thread>
#include <vector>
#include <vkguest.h>

static const uint64_t ADDRESS = 0x1000;
static const uint32_t CODE[] = {
    0xf09c0f00, 0x00400400, // image_sample_lz v[4:7], v0, s[0:7], s[8:11] dmask:0xf
    0xbf810000,             // s_endpgm
};

static bool read_memory(void *, uint64_t address, void *bytes, size_t size) {
    if (address < ADDRESS || address + size > ADDRESS + sizeof CODE) return false;
    std::memcpy(bytes, reinterpret_cast<const char *>(CODE) + (address - ADDRESS), size);
    return true;
}

static bool said(const char *text) { return std::strstr(vkguest_last_error(), text); }

static void images_and_samplers() {
    // A 2D image of 16 by 8 in RGBA8 at 0x20000, and a sampler that clamps and filters.
    uint32_t user_data[12] = {0x200, 10 << 20, 15 | 7 << 14, 9u << 28 | 07654, 15 << 13, 0, 0, 0, 0222, 0, 5 << 20, 0};
    VkguestGcnRegisters *registers = vkguest_gcn_registers_create();
    assert(vkguest_gcn_registers_set(registers, "COMPUTE_PGM_RSRC2", 12 << 1) == VKGUEST_STATUS_OK);
    VkguestGcnShader shader = {VK_SHADER_STAGE_COMPUTE_BIT, ADDRESS, user_data, 12, registers, read_memory, nullptr};
    VkguestGcnOptions options = {3, 10, 0};
    VkguestPacked *packed;
    assert(vkguest_gcn_pack(&shader, &options, &packed) == VKGUEST_STATUS_OK);

    size_t count;
    const VkguestResource *resources = vkguest_packed_resources(packed, &count);
    assert(count == 3 && resources[2].set == 3 && resources[2].binding == 12 && resources[2].read && !resources[2].write);
    assert(resources[2].kind == VKGUEST_RESOURCE_KIND_IMAGE && resources[2].view_type == VK_IMAGE_VIEW_TYPE_2D);
    assert(resources[1].descriptor_type == VK_DESCRIPTOR_TYPE_SAMPLER);
    const VkguestGuestRange *ranges = vkguest_gcn_dependencies(packed, &count);
    assert(count == 1 && ranges->address == ADDRESS && ranges->size == sizeof CODE);

    VkguestBindings *bindings = vkguest_bindings_create();
    assert(vkguest_gcn_bind(packed, &shader, 48, bindings) == VKGUEST_STATUS_INVALID && said("alignment 48"));
    assert(vkguest_gcn_bind(packed, &shader, 16, bindings) == VKGUEST_STATUS_OK);
    const VkguestDescriptor *descriptors = vkguest_bindings_descriptors(bindings, &count);
    VkguestImageInfo image;
    VkguestSamplerInfo sampler;
    assert(count == 3 && descriptors[2].address == 0x20000);
    assert(vkguest_gcn_image_info(packed, &descriptors[2], &image) == VKGUEST_STATUS_OK);
    assert(image.view.format == VK_FORMAT_R8G8B8A8_UNORM && image.image.extent.width == 16 && image.image.extent.height == 8);
    assert(vkguest_gcn_sampler_info(packed, &descriptors[1], &sampler) == VKGUEST_STATUS_OK);
    assert(sampler.sampler.magFilter == VK_FILTER_LINEAR && sampler.sampler.addressModeU == VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE);
    assert(vkguest_gcn_sampler_info(packed, &descriptors[2], &sampler) == VKGUEST_STATUS_INVALID && said("not a sampler's"));

    VkguestTexelBlock block;
    assert(vkguest_gcn_texel_block(packed, &descriptors[2], &block) == VKGUEST_STATUS_OK && block.bytes == 4 && block.width == 1);
    assert(vkguest_gcn_texel_block(packed, &descriptors[1], &block) == VKGUEST_STATUS_INVALID && said("no format"));

    // The cache packs again only once it has forgotten, and then gets the payload that it had.
    VkguestGcnCache *cache = vkguest_gcn_cache_create(0);
    VkguestGcnVersion versions[3];
    for (VkguestGcnVersion &version : versions) {
        if (&version == &versions[2]) assert(vkguest_gcn_cache_forget(cache, &shader) == VKGUEST_STATUS_OK);
        assert(vkguest_gcn_cache_find_or_pack(cache, &shader, &options, nullptr, &version) == VKGUEST_STATUS_OK);
    }
    assert(versions[0].packed == versions[1].packed && versions[0].packed != versions[2].packed);
    assert(vkguest_gcn_cache_forget(cache, nullptr) == VKGUEST_STATUS_INVALID);
    vkguest_gcn_cache_destroy(cache);
    size_t size;
    const uint32_t *payload = vkguest_packed_payload(packed, &size);
    VkguestPayloadHash hash;
    assert(vkguest_payload_hash(payload, size, &hash) == VKGUEST_STATUS_OK);
    for (VkguestGcnVersion &version : versions) {
        assert(!std::memcmp(&version.hash, &hash, sizeof hash));
        vkguest_gcn_version_release(&version);
    }
    auto count_resources = [](void *count, const VkguestListedPayload *listed) { *static_cast<size_t *>(count) = listed->resource_count; };
    count = 0;
    assert(vkguest_payload_describe(payload, size, count_resources, &count) == VKGUEST_STATUS_OK && count == 3);
    assert(vkguest_payload_hash(CODE, sizeof CODE, &hash) == VKGUEST_STATUS_INVALID && said("not a vkguest payload"));

    user_data[0] += 1;
    assert(vkguest_gcn_is_current(packed, &shader));
    shader.address += 4;
    assert(!vkguest_gcn_is_current(packed, &shader));
    vkguest_packed_destroy(packed);

    shader.address = 0x8000;
    assert(vkguest_gcn_pack(&shader, nullptr, &packed) == VKGUEST_STATUS_INVALID && !packed && said("unmapped"));
    assert(vkguest_gcn_registers_set(registers, "SPI_SHADER_PGM_RSRC1_HS", 1) == VKGUEST_STATUS_OK);
    assert(vkguest_gcn_registers_set(registers, "COMPUTE_PGM_RSRC9", 0) == VKGUEST_STATUS_INVALID && said("RSRC9"));
    std::thread([] { assert(!*vkguest_last_error()); }).join();
    vkguest_bindings_destroy(bindings);
    vkguest_gcn_registers_destroy(registers);
}

// Each of three stages is only `s_endpgm`.
static void geometry_stages() {
    VkguestGcnRegisters *registers = vkguest_gcn_registers_create();
    vkguest_gcn_registers_set(registers, "VGT_SHADER_STAGES_EN", 0xb0);
    vkguest_gcn_registers_set(registers, "VGT_PRIMITIVE_TYPE", 11);
    vkguest_gcn_registers_set(registers, "SPI_SHADER_PGM_RSRC2_GS", 1 << 1);
    vkguest_gcn_registers_set(registers, "SPI_SHADER_PGM_RSRC2_VS", 1 << 1);
    VkPrimitiveTopology topology;
    assert(vkguest_gcn_registers_topology(registers, &topology) && topology == VK_PRIMITIVE_TOPOLOGY_LINE_STRIP_WITH_ADJACENCY);
    assert(vkguest_gcn_registers_patch_control_points(registers) == 0);
    const uint32_t user_data[] = {7, 8};
    const uint64_t end = ADDRESS + 8;
    VkguestGcnStages stages = {{}, {}, {end, nullptr, 0}, {end, user_data, 1}, {end, user_data + 1, 1}, registers, read_memory, nullptr};

    VkguestGcnPackedStages *packed;
    size_t count;
    assert(vkguest_gcn_pack_stages(&stages, nullptr, nullptr, &packed) == VKGUEST_STATUS_OK);
    const VkguestGcnHostShader *shaders = vkguest_gcn_stages_shaders(packed, &count);
    assert(count == 2 && shaders[1].stage == VK_SHADER_STAGE_GEOMETRY_BIT && vkguest_gcn_stages_are_current(packed, &stages));
    assert(vkguest_packed_resources(shaders[1].packed, &count)->binding == 1 && count == 2);
    VkguestBindings *bindings = vkguest_bindings_create();
    assert(vkguest_gcn_stages_bind(packed, 1, &stages, 16, bindings) == VKGUEST_STATUS_OK);
    const uint32_t *words = vkguest_bindings_draw_data(bindings, &count);
    assert(count == 32 && words[0] == 7 && words[4] == 8);
    assert(vkguest_gcn_stages_bind(packed, 2, &stages, 16, bindings) == VKGUEST_STATUS_INVALID && said("no shader 2"));

    VkguestGcnCache *cache = vkguest_gcn_cache_create(0);
    VkguestGcnStagesVersion versions[3];
    for (VkguestGcnStagesVersion &version : versions) {
        if (&version == &versions[2]) assert(vkguest_gcn_cache_forget_stages(cache, &stages) == VKGUEST_STATUS_OK);
        assert(vkguest_gcn_cache_find_or_pack_stages(cache, &stages, nullptr, nullptr, &version) == VKGUEST_STATUS_OK);
    }
    assert(versions[0].packed == versions[1].packed && versions[0].packed != versions[2].packed);
    vkguest_gcn_cache_destroy(cache);
    assert(!std::memcmp(&vkguest_gcn_stages_shaders(versions[2].packed, nullptr)[1].hash, &shaders[1].hash, 16));
    for (VkguestGcnStagesVersion &version : versions) vkguest_gcn_stages_version_release(&version);

    stages.gs.address = 0x8000;
    assert(!vkguest_gcn_stages_are_current(packed, &stages));
    vkguest_gcn_stages_destroy(packed);
    assert(vkguest_gcn_pack_stages(&stages, nullptr, nullptr, &packed) == VKGUEST_STATUS_INVALID && !packed && said("the GS"));
    vkguest_bindings_destroy(bindings);
    vkguest_gcn_registers_destroy(registers);
}

static void shader_files(const std::string &both) {
    VkguestGcnFile *vertex, *pixel;
    size_t count;
    assert(vkguest_gcn_file_count(both.data(), both.size()) == 2);
    assert(vkguest_gcn_file_parse(both.data(), both.size(), 2, &pixel) == VKGUEST_STATUS_INVALID && !pixel);
    assert(vkguest_gcn_file_parse(both.data(), both.size(), 0, &vertex) == VKGUEST_STATUS_OK);
    assert(vkguest_gcn_file_parse(both.data(), both.size(), 1, &pixel) == VKGUEST_STATUS_OK);
    assert(vkguest_gcn_file_link(pixel, vertex) == VKGUEST_STATUS_OK && vkguest_gcn_file_link(vertex, pixel) == VKGUEST_STATUS_INVALID);
    assert(vkguest_gcn_file_vertex_inputs(vertex, &count)->components && count);
    assert(vkguest_gcn_file_fetch_shader(vertex, &count) && count);
    assert(vkguest_gcn_file_assumption(vertex, 0) && !vkguest_gcn_file_assumption(vertex, 99));
    const char *code = static_cast<const char *>(vkguest_gcn_file_code(pixel, &count));
    assert(count && both.find(std::string(code, count)) != std::string::npos);

    VkguestGcnShader shader;
    VkguestPacked *packed;
    assert(vkguest_gcn_file_shader(pixel, &shader) == VKGUEST_STATUS_OK && shader.stage == VK_SHADER_STAGE_FRAGMENT_BIT);
    assert(vkguest_gcn_pack(&shader, nullptr, &packed) == VKGUEST_STATUS_OK);
    VkguestGcnRegisters *registers = vkguest_gcn_registers_clone(shader.registers);
    shader.registers = registers;
    assert(vkguest_gcn_is_current(packed, &shader));
    vkguest_gcn_registers_destroy(registers);
    vkguest_packed_destroy(packed);
    vkguest_gcn_file_destroy(vertex);
    vkguest_gcn_file_destroy(pixel);
}

static void memory_map() {
    VkguestMappedRange range = {0x10000, 0x4000, 0x70000};
    size_t size = 0, too_little = 4;
    assert(vkguest_gcn_memory_map(&range, 1, nullptr, &size) == VKGUEST_STATUS_OK && size >= 65536);
    std::vector<char> table(size);
    assert(vkguest_gcn_memory_map(&range, 1, table.data(), &too_little) == VKGUEST_STATUS_INVALID && too_little == size);
    assert(vkguest_gcn_memory_map(&range, 1, table.data(), &size) == VKGUEST_STATUS_OK && table != std::vector<char>(size));
}

static std::string contents(const char *path) {
    std::ifstream file(path, std::ios::binary);
    return std::string(std::istreambuf_iterator<char>(file), {});
}

static void direct3d_attributes(const std::string &container) {
    VkguestPacked *packed;
    size_t count;
    assert(vkguest_d3d_pack(container.data(), container.size(), nullptr, &packed) == VKGUEST_STATUS_OK);
    const VkguestD3dAttribute *attributes = vkguest_d3d_attributes(packed, &count);
    assert(count == 2 && !std::strcmp(attributes[1].semantic, "TEXCOORD") && attributes[1].index == 3);
    assert(vkguest_d3d_stage(packed) == VK_SHADER_STAGE_VERTEX_BIT);
    vkguest_packed_destroy(packed);
}

static void direct3d_bindings(const std::string &container) {
    uint32_t wanted_set = 2;
    VkguestD3dOptions options = {};
    options.context = &wanted_set;
    options.place = [](void *context, VkShaderStageFlagBits, const VkguestD3dRegister *, uint32_t *set, uint32_t *) {
        *set = *static_cast<uint32_t *>(context);
    };
    VkguestPacked *packed;
    assert(vkguest_d3d_pack(container.data(), container.size(), &options, &packed) == VKGUEST_STATUS_OK);
    assert(*vkguest_packed_payload(packed, nullptr) == 0x07230203);
    size_t count;
    assert(vkguest_packed_resources(packed, &count)->set == 2 && count && vkguest_d3d_registers(packed, nullptr)->kind == 'b');
    assert(vkguest_gcn_bind(packed, nullptr, 4, nullptr) == VKGUEST_STATUS_INVALID && said("not a GCN shader"));
    vkguest_packed_destroy(packed);
    assert(vkguest_d3d_pack(container.data(), 40, nullptr, &packed) == VKGUEST_STATUS_INVALID && !packed);
}

static void nulls() {
    VkguestPacked *packed;
    size_t count = 9;
    assert(vkguest_gcn_pack(nullptr, nullptr, &packed) == VKGUEST_STATUS_INVALID && said("`shader` is null"));
    assert(vkguest_d3d_pack(nullptr, 9, nullptr, nullptr) == VKGUEST_STATUS_INVALID && said("`packed` is null"));
    assert(vkguest_gcn_registers_set(nullptr, nullptr, 0) == VKGUEST_STATUS_INVALID);
    assert(!vkguest_packed_resources(nullptr, &count) && !count && !vkguest_gcn_is_current(nullptr, nullptr));
    assert(vkguest_module_status(VK_NULL_HANDLE, nullptr, 0, nullptr, 0) == VKGUEST_MODULE_STATUS_UNKNOWN);
    vkguest_packed_destroy(nullptr);
    vkguest_bindings_destroy(nullptr);
    vkguest_gcn_registers_destroy(nullptr);
}

int main(int, char **arguments) {
    images_and_samplers();
    geometry_stages();
    shader_files(contents(arguments[3]) + contents(arguments[4]));
    memory_map();
    direct3d_attributes(contents(arguments[1]));
    direct3d_bindings(contents(arguments[2]));
    nulls();
    std::puts(vkguest_version());
}
