/* An emulator's use of the C API for Maxwell. */
#include <assert.h>
#include <string.h>
#include <vkguest.h>

/* Guest memory starts at 0: the code, bank 0 at 0x100, and a buffer at 0x200. */
static uint64_t guest[0x300 / 8] = {
    0,
    0x4c98078000070000, /* MOV R0, c[0x0][0x0] */
    0x4c98078000170001, /* MOV R1, c[0x0][0x4] */
    0xeedc2000000700ff, /* STG.E [R0], RZ */
    0,
    0xe30000000007000f, /* EXIT */
    [0x100 / 8] = 0x210,
    32,
};

static bool read_memory(void *context, uint64_t address, void *bytes, size_t size) {
    return address + size <= sizeof guest && memcpy(bytes, (char *)context + address, size);
}

static bool find_mapping(void *context, uint64_t address, VkguestGuestRange *mapping) {
    *mapping = (VkguestGuestRange){0x200, 0x100};
    return context == guest && address >> 8 == 2;
}

/* The size of the buffer that the pointer gets. */
static uint64_t bound_size(const VkguestMaxwellShader *shader, const VkguestMaxwellOptions *options) {
    VkguestPacked *packed;
    VkguestBindings *bindings = vkguest_bindings_create();
    size_t count;
    assert(vkguest_maxwell_pack(shader, options, &packed) == VKGUEST_STATUS_OK);
    assert(vkguest_maxwell_is_current(packed, shader));
    assert(vkguest_maxwell_dependencies(packed, &count)->address == 8);
    assert(vkguest_maxwell_bind(packed, shader, 16, bindings) == VKGUEST_STATUS_OK);
    uint64_t size = vkguest_bindings_descriptors(bindings, &count)[1].size;

    guest[5] ^= 1;
    assert(!vkguest_maxwell_is_current(packed, shader));
    guest[5] ^= 1;
    vkguest_bindings_destroy(bindings);
    vkguest_packed_destroy(packed);
    return size;
}

int main(void) {
    VkguestMaxwellRegisters *registers = vkguest_maxwell_registers_create();
    const uint32_t launch[64] = {[18] = 32 << 16, [19] = 1 << 16 | 1};
    assert(vkguest_maxwell_registers_set_launch(registers, launch) == VKGUEST_STATUS_OK);
    const VkguestGuestRange bank = {0x100, 0x100};
    VkguestMaxwellShader shader = {
        sizeof shader, VK_SHADER_STAGE_COMPUTE_BIT, 0, 0, &bank, 1, registers, read_memory, find_mapping, guest,
    };
    const VkguestMaxwellOptions sized = {sizeof sized, .sized_pointer_count = 1};
    assert(bound_size(&shader, NULL) == 0x100);
    assert(bound_size(&shader, &sized) == 32);

    VkguestPacked *packed;
    shader.address = 0x1000;
    assert(vkguest_maxwell_pack(&shader, NULL, &packed) == VKGUEST_STATUS_INVALID && !packed);
    assert(strstr(vkguest_last_error(), "offset 0x8: the code runs into unmapped memory"));

    /* Two floats, 4 bytes into stream 1, which moves on with each second instance. */
    VkguestMaxwellVertexInput input;
    assert(vkguest_maxwell_registers_set(registers, "SET_VERTEX_ATTRIBUTE_A(2)", 0x38800201) == VKGUEST_STATUS_OK);
    assert(vkguest_maxwell_registers_set_method(registers, 0x1c10, 0x100c));
    assert(vkguest_maxwell_registers_set_method(registers, 0x1c1c, 2));
    assert(vkguest_maxwell_registers_set_method(registers, 0x1884, 1));
    assert(vkguest_maxwell_vertex_input(registers, 2, &input) == VKGUEST_STATUS_OK);
    assert(input.format == VK_FORMAT_R32G32_SFLOAT && input.stream == 1 && input.offset == 4 && input.stride == 12);
    assert(input.per_instance && input.divisor == 2);
    vkguest_maxwell_registers_destroy(registers);
}
