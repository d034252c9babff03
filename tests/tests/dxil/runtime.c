/* A Direct3D runtime's use of the C API. The arguments are root_signature.cs.dxil, a vertex shader with AGE,
 * wave_size.cs.dxil, stencil.ps.dxil, and a folder for a capture. */
#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <vkguest.h>

typedef struct {
    char bytes[1 << 16];
    size_t size;
} File;

static void load(File *file, const char *path) {
    FILE *stream = fopen(path, "rb");
    assert(stream);
    file->size = fread(file->bytes, 1, sizeof file->bytes, stream);
    fclose(stream);
}

static VkguestD3dLocation find(const VkguestPacked *packed, char kind, uint32_t space, uint32_t index) {
    size_t count;
    const VkguestD3dRange *range = vkguest_d3d_ranges(packed, &count);
    for (; range->first.kind != kind || range->first.space != space || range->first.index != index; range++) {
        assert(--count > 0);
    }
    return range->location;
}

static void move_samplers(void *set, VkShaderStageFlags stage, const VkguestD3dRegister *d3d_register,
                          VkDescriptorType type, VkguestD3dLocation *location) {
    assert(stage == VK_SHADER_STAGE_COMPUTE_BIT && (d3d_register->kind == 's') == (type == VK_DESCRIPTOR_TYPE_SAMPLER));
    if (d3d_register->kind == 's' && d3d_register->index == 0) location->set = *(uint32_t *)set;
}

static void root_signature(const File *shader) {
    VkguestD3dRootSignature *signature;
    assert(vkguest_d3d_root_signature_create(shader->bytes, 40, &signature) != VKGUEST_STATUS_OK && !signature);
    assert(vkguest_d3d_root_signature_create(shader->bytes, shader->size, &signature) == VKGUEST_STATUS_OK);
    assert(vkguest_d3d_root_signature_flags(signature) == 0x400);
    assert(vkguest_d3d_root_signature_argument_bytes(signature) == 64);
    size_t count;
    const VkguestD3dRootParameter *parameters = vkguest_d3d_root_signature_parameters(signature, &count);
    assert(count == 7 && parameters[1].argument.kind == 2 && parameters[1].argument.words == 6);
    const VkguestD3dStaticSampler *samplers = vkguest_d3d_root_signature_static_samplers(signature, &count);
    assert(count == 2 && samplers[1].d3d_register.index == 1 && samplers[1].sampler.magFilter == VK_FILTER_LINEAR);

    uint32_t set = 3;
    VkguestD3dPipeline pipeline = {.root_signature = signature, .locate = move_samplers, .context = &set};
    VkguestPacked *packed;
    assert(vkguest_d3d_pack_for_pipeline(shader->bytes, shader->size, NULL, &pipeline, &packed) != VKGUEST_STATUS_OK);
    pipeline.size = sizeof pipeline;
    assert(vkguest_d3d_pack_for_pipeline(shader->bytes, shader->size, NULL, &pipeline, &packed) == VKGUEST_STATUS_OK);
    vkguest_d3d_root_signature_destroy(signature);
    assert(find(packed, 'b', 0, 2).element == 7 && find(packed, 's', 0, 0).set == 3);
    assert(find(packed, 'u', 0, 0).root.kind == 3 && find(packed, 'u', 0, 0).root.first_word == 11);
    vkguest_packed_destroy(packed);
}

static void reflection_and_stream_output(const File *shader) {
    VkguestD3dReflection *reflection;
    assert(vkguest_d3d_reflect(shader->bytes, shader->size, &reflection) == VKGUEST_STATUS_OK);
    assert(vkguest_d3d_reflection_settings(reflection)->stage == VK_SHADER_STAGE_VERTEX_BIT);
    size_t count;
    const VkguestD3dSignatureElement *outputs = vkguest_d3d_reflection_signature(reflection, 1, &count);
    assert(count == 2 && !strcmp(outputs[1].semantic, "AGE") && outputs[1].mask == 1 && outputs[1].component_type == 3);
    vkguest_d3d_reflection_destroy(reflection);

    VkguestD3dStreamEntry entry = {.semantic = "age", .components = 1};
    VkguestD3dPipeline pipeline = {
        .size = sizeof pipeline, .stream_entries = &entry, .stream_entry_count = 1, .stream_strides = {4}};
    VkguestPacked *packed;
    assert(vkguest_d3d_pack_for_pipeline(shader->bytes, shader->size, NULL, &pipeline, &packed) == VKGUEST_STATUS_OK);
    vkguest_packed_destroy(packed);
    entry.semantic = "WEIGHT";
    assert(vkguest_d3d_pack_for_pipeline(shader->bytes, shader->size, NULL, &pipeline, &packed) != VKGUEST_STATUS_OK);
}

static void wave_size(const File *shader) {
    VkguestD3dReflection *reflection;
    assert(vkguest_d3d_reflect(shader->bytes, shader->size, &reflection) == VKGUEST_STATUS_OK);
    const uint32_t *sizes = vkguest_d3d_reflection_settings(reflection)->wave_sizes;
    assert(sizes[0] == 16 && sizes[1] == 16);
    vkguest_d3d_reflection_destroy(reflection);
}

static void stencil_routes(const File *shader) {
    VkStencilOpState face = {.passOp = VK_STENCIL_OP_REPLACE, .compareOp = VK_COMPARE_OP_ALWAYS, .writeMask = 3};
    VkPipelineDepthStencilStateCreateInfo state = {.stencilTestEnable = VK_TRUE, .front = face, .back = face};
    assert(vkguest_d3d_fits_stencil_target(&state));
    uint32_t words[3] = {0};
    size_t count;
    assert(vkguest_d3d_stencil_passes(&state, 2, words, 2, &count) == VKGUEST_STATUS_OK);
    assert(count == 8 && words[1] == 0x301 && words[2] == 0);
    assert(vkguest_d3d_stencil_passes(&state, 0, NULL, 0, &count) != VKGUEST_STATUS_OK && count == 0);

    VkguestD3dPipeline pipeline = {.size = sizeof pipeline, .stencil_route = 2, .stencil_position = 8};
    VkguestPacked *packed;
    assert(vkguest_d3d_pack_for_pipeline(shader->bytes, shader->size, NULL, &pipeline, &packed) == VKGUEST_STATUS_OK);
    vkguest_packed_destroy(packed);
    pipeline.stencil_route = 1;
    assert(vkguest_d3d_pack_for_pipeline(shader->bytes, shader->size, NULL, &pipeline, &packed) != VKGUEST_STATUS_OK);
}

/* Records the `scene` of root_signature.rs. Each view has a row of the block. */
static void record(const File *shader, const char *folder) {
    static const uint32_t block[][64] = {
        {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}, {0}, {1}, {0, 1, 2, 3, 4, 5},
        {100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113, 114, 115},
        {20}, {30, 31, 32, 33}, {0x40000000, 0x40800000}, {40, 41}, {0, 50}, {0, 52}, {60}, {61},
    };
    const uint32_t heap = 0xfffffff0;
    VkguestD3dBinding bindings[] = {
        {{'u', 0, 0}, {.size = 96}}, {{'u', 0, 1}, {.size = 16}}, {{'c', 0, 1}, {.size = 4}},
        {{'b', 100, 0}, {.size = 24}}, {{'b', 0, 1}, {.size = 64}}, {{'b', 0, 2}, {.size = 16}},
        {{'t', 0, 0}, {.size = 16}}, {{'t', 0, 2}, {.format = VK_FORMAT_R32_SFLOAT}, .width = 2},
        {{'t', 0, 3}, {.size = 8, .format = VK_FORMAT_R32_UINT}}, {{'t', 1, 0}, {.size = 8}}, {{'t', 1, 2}, {.size = 8}},
        {{'t', heap, 0}, {.size = 4}}, {{'t', heap, 1}, {.size = 4}}, {{'s', 0, 0}, .sampler = {0, 1, 1, 1}},
    };
    const size_t count = sizeof bindings / sizeof *bindings;
    for (size_t row = 0; row < count; row++) bindings[row].view.address = row * sizeof *block;

    VkguestD3dRootSignature *signature;
    assert(vkguest_d3d_root_signature_create(shader->bytes, shader->size, &signature) == VKGUEST_STATUS_OK);
    VkguestD3dPipeline pipeline = {.size = sizeof pipeline, .root_signature = signature};
    VkguestD3dBoundShader bound = {VK_SHADER_STAGE_COMPUTE_BIT, shader->bytes, shader->size, NULL, &pipeline, NULL, count};
    VkguestD3dState state = {sizeof state, block, sizeof block, &bound, 1};
    VkguestCaptureInfo info = {.size = sizeof info, .folder = folder, .groups = {1, 1, 1}};
    assert(vkguest_d3d_capture(&state, &info) == VKGUEST_STATUS_INVALID);
    assert(strstr(vkguest_last_error(), "`bindings` is null"));
    bound.bindings = bindings;
    assert(vkguest_d3d_capture(&state, &info) == VKGUEST_STATUS_OK);
    vkguest_d3d_root_signature_destroy(signature);
}

int main(int count, char **arguments) {
    static File compute, vertex, waves, pixel;
    assert(count == 6);
    load(&compute, arguments[1]);
    load(&vertex, arguments[2]);
    load(&waves, arguments[3]);
    load(&pixel, arguments[4]);
    root_signature(&compute);
    reflection_and_stream_output(&vertex);
    wave_size(&waves);
    stencil_routes(&pixel);
    record(&compute, arguments[5]);
    return 0;
}
