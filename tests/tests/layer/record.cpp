// Records a dispatch in the folder that its argument names, as an emulator would.

#include <cassert>
#include <cstring>
#include <vkguest.h>

static const uint64_t BASE = 0x1000;
static const uint32_t MEMORY[64 + 64] = {
    0x34020082,             // v_lshlrev_b32 v1, 2, v0
    0xe0701000, 0x80000001, // buffer_store_dword v0, v1, s[0:3], 0 offen
    0xbf810000,             // s_endpgm
};

static bool read_memory(void *, uint64_t address, void *bytes, size_t size) {
    if (address < BASE || address + size > BASE + sizeof MEMORY) return false;
    std::memcpy(bytes, reinterpret_cast<const char *>(MEMORY) + (address - BASE), size);
    return true;
}

static bool said(const char *text) { return std::strstr(vkguest_last_error(), text); }

int main(int, char **arguments) {
    VkguestGcnRegisters *registers = vkguest_gcn_registers_create();
    vkguest_gcn_registers_set(registers, "COMPUTE_PGM_RSRC2", 4 << 1);
    vkguest_gcn_registers_set(registers, "COMPUTE_NUM_THREAD_X", 64);
    vkguest_gcn_registers_set(registers, "COMPUTE_NUM_THREAD_Y", 1);
    vkguest_gcn_registers_set(registers, "COMPUTE_NUM_THREAD_Z", 1);
    const uint32_t user_data[] = {BASE + 256, 0, 256, 0x27fac};
    VkguestGcnShader shader = {VK_SHADER_STAGE_COMPUTE_BIT, BASE, user_data, 4, registers, read_memory, nullptr};

    VkguestCaptureInfo info = {};
    info.size = sizeof info;
    info.groups[0] = info.groups[1] = info.groups[2] = 1;
    assert(vkguest_gcn_capture(nullptr, &shader, &info) == VKGUEST_STATUS_INVALID && said("`folder` is null"));
    info.folder = arguments[1];
    assert(vkguest_gcn_capture(nullptr, nullptr, &info) == VKGUEST_STATUS_INVALID && said("`shader` is null"));
    assert(vkguest_maxwell_capture(nullptr, 1, &info) == VKGUEST_STATUS_INVALID && said("`shaders` is null"));
    assert(vkguest_latte_capture(nullptr, &info) == VKGUEST_STATUS_INVALID && said("`shader` is null"));
    assert(vkguest_gcn_capture(nullptr, &shader, &info) == VKGUEST_STATUS_OK);

    // A second capture must not spoil the first.
    info.groups[0] = 0;
    assert(vkguest_gcn_capture(nullptr, &shader, &info) == VKGUEST_STATUS_UNWRITABLE && said("not empty"));
    shader.stage = VK_SHADER_STAGE_FRAGMENT_BIT;
    assert(vkguest_gcn_capture(nullptr, &shader, &info) == VKGUEST_STATUS_INVALID && said("compute shader"));
    vkguest_gcn_registers_destroy(registers);
}
