// Packs, binds and translates a shader with no device, and prints what it finds. It must print the same on every system.

#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <vkguest.h>

enum { ADDRESS = 0x1000 };

// v_lshlrev_b32 v1, 2, v0;  buffer_store_dword v0, v1, s[0:3], 0 offen;  s_endpgm
static const uint32_t CODE[] = {0x34020082, 0xe0701000, 0x80000001, 0xbf810000};

static bool read_memory(void *context, uint64_t address, void *bytes, size_t size) {
    if (address < ADDRESS || address + size > ADDRESS + sizeof CODE) return false;
    memcpy(bytes, (const char *)context + (address - ADDRESS), size);
    return true;
}

static void print(const char *name, const uint32_t *words, size_t size) {
    printf("%s", name);
    for (size_t i = 0; i < size / 4; i++) printf(" %x", (unsigned)words[i]);
    printf("\n");
}

int main(void) {
    VkguestGcnRegisters *registers = vkguest_gcn_registers_create();
    assert(vkguest_gcn_registers_set(registers, "COMPUTE_PGM_RSRC2", 4 << 1) == VKGUEST_STATUS_OK);
    assert(vkguest_gcn_registers_set(registers, "COMPUTE_NUM_THREAD_X", 64) == VKGUEST_STATUS_OK);
    assert(vkguest_gcn_registers_set(registers, "COMPUTE_NUM_THREAD_Y", 1) == VKGUEST_STATUS_OK);
    assert(vkguest_gcn_registers_set(registers, "COMPUTE_NUM_THREAD_Z", 1) == VKGUEST_STATUS_OK);
    assert(vkguest_gcn_registers_set(registers, "NO_SUCH_REGISTER", 1) == VKGUEST_STATUS_INVALID);
    puts(vkguest_last_error());

    // A V# above 4 GiB, which a `long` of 32 bits would lose.
    const uint32_t user_data[] = {0x10000, 0x12, 256, 0x27fac};
    VkguestGcnShader shader = {VK_SHADER_STAGE_COMPUTE_BIT, ADDRESS, user_data, 4, registers, read_memory, (void *)CODE};
    VkguestPacked *packed;
    assert(vkguest_gcn_pack(&shader, NULL, &packed) == VKGUEST_STATUS_OK && vkguest_gcn_is_current(packed, &shader));
    size_t size;
    const uint32_t *words = vkguest_packed_payload(packed, &size);
    print("payload", words, size);

    VkguestTranslation *translation;
    assert(vkguest_translate(NULL, words, size, NULL, &translation) == VKGUEST_STATUS_OK);
    words = vkguest_translation_code(translation, &size);
    print("SPIR-V", words, size);

    VkguestBindings *bindings = vkguest_bindings_create();
    assert(vkguest_gcn_bind(packed, &shader, 256, bindings) == VKGUEST_STATUS_OK);
    const VkguestDescriptor *descriptors = vkguest_bindings_descriptors(bindings, &size);
    assert(size == 2 && descriptors[1].address == 0x1200010000 && descriptors[1].size == 256);
    words = vkguest_bindings_draw_data(bindings, &size);
    print("draw data", words, size);

    vkguest_bindings_destroy(bindings);
    vkguest_translation_destroy(translation);
    vkguest_packed_destroy(packed);
    vkguest_gcn_registers_destroy(registers);
    return 0;
}
