// Packs a pixel shader that samples one texture, as an emulator with an array of registers would.
#include <assert.h>
#include <string.h>
#include <vkguest.h>

// TEX, then EXPORT_DONE PIX0, R0.xyzw; the clause is SAMPLE R0.xyzw, R0.xy00.
static const uint32_t code[] = {2, 0x00800000, 0, 0x14200688, 0x10, 0xf00d1000, 0x90800000, 0};
static uint32_t registers[0x10000];

static bool read_memory(void *context, uint64_t address, void *bytes, size_t size) {
    return address == 0x100 && size <= sizeof code && memcpy(bytes, context, size);
}

static uint32_t *named(const char *name) {
    int32_t offset = vkguest_latte_register_offset(name);
    assert(offset >= 0);
    return &registers[offset];
}

int main(void) {
    assert(vkguest_latte_register_offset("SQ_PGM_START_PS") == 0xa210 && vkguest_latte_register_offset("no") == -1);
    *named("SQ_PGM_START_PS") = 1;
    *named("SQ_PGM_SIZE_PS") = sizeof code / 8;
    *named("CB_SHADER_MASK") = 0xf;
    *named("VGT_PRIMITIVE_TYPE") = 0x11;
    const uint32_t texture[] = {1 | 15 << 19, 7 | 26u << 26, 0x20, 0x30, 0x06880000, 2, 2u << 30};
    memcpy(named("SQ_RESOURCE_WORD0_0"), texture, sizeof texture);
    *named("SQ_TEX_SAMPLER_WORD0_0") = 1;

    VkShaderStageFlags stages = VK_SHADER_STAGE_VERTEX_BIT | VK_SHADER_STAGE_GEOMETRY_BIT | VK_SHADER_STAGE_FRAGMENT_BIT;
    assert(vkguest_latte_stages(registers) == stages && vkguest_latte_stages(NULL) == 0);
    VkguestLattePipeline pipeline;
    assert(vkguest_latte_pipeline(registers, &pipeline) == VKGUEST_STATUS_OK);
    assert(pipeline.topology == VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST);

    VkguestLatteShader shader = {VK_SHADER_STAGE_FRAGMENT_BIT, registers, read_memory, (void *)code};
    VkguestLatteOptions options = {sizeof options, 3, 10};
    VkguestPacked *packed;
    assert(vkguest_latte_pack(&shader, &options, &packed) == VKGUEST_STATUS_OK);
    size_t count;
    const VkguestResource *resources = vkguest_packed_resources(packed, &count);
    assert(count == 2 && resources[1].set == 3 && resources[1].binding == 11);

    named("SQ_RESOURCE_WORD0_0")[2] = 0x40;
    assert(vkguest_latte_is_current(packed, &shader));
    VkguestBindings *bindings = vkguest_bindings_create();
    assert(vkguest_latte_bind(packed, &shader, 16, bindings) == VKGUEST_STATUS_OK);
    VkguestBoundImage image = {sizeof image};
    assert(vkguest_bindings_image(bindings, 0, &image) == VKGUEST_STATUS_OK);
    assert(image.address == 0x4000 && image.mip_address == 0x3000 && image.image.extent.width == 16);
    VkguestBoundSampler sampler = {sizeof sampler};
    assert(vkguest_bindings_sampler(bindings, 1, &sampler) == VKGUEST_STATUS_OK);
    assert(sampler.sampler.addressModeU == VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT);
    vkguest_bindings_destroy(bindings);

    *named("SQ_PGM_START_PS") = 2;
    assert(!vkguest_latte_is_current(packed, &shader));
    vkguest_packed_destroy(packed);
    assert(vkguest_latte_pack(&shader, NULL, &packed) == VKGUEST_STATUS_INVALID && packed == NULL);
    assert(strstr(vkguest_last_error(), "0x200"));
}
