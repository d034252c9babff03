// glslang_repeat FILE COUNT: compiles a pixel shader to SPIR-V so many times in one process, as an emulator would.

#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>

#include <fstream>
#include <iostream>
#include <iterator>
#include <string>
#include <vector>

static bool compile(const char *source) {
    const auto rules = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);
    glslang::TShader shader(EShLangFragment);
    shader.setStrings(&source, 1);
    shader.setEnvInput(glslang::EShSourceGlsl, EShLangFragment, glslang::EShClientVulkan, 100);
    shader.setEnvClient(glslang::EShClientVulkan, glslang::EShTargetVulkan_1_1);
    shader.setEnvTarget(glslang::EShTargetSpv, glslang::EShTargetSpv_1_3);
    glslang::TProgram program;
    program.addShader(&shader);
    if (!shader.parse(GetDefaultResources(), 450, false, rules) || !program.link(rules)) {
        std::cerr << shader.getInfoLog() << program.getInfoLog();
        return false;
    }
    std::vector<unsigned> words;
    glslang::GlslangToSpv(*program.getIntermediate(EShLangFragment), words);
    return true;
}

int main(int count, char **arguments) {
    std::ifstream file(count == 3 ? arguments[1] : "");
    if (!file) {
        std::cerr << "usage: glslang_repeat FILE COUNT\n";
        return 2;
    }
    const std::string source(std::istreambuf_iterator<char>(file), {});
    glslang::InitializeProcess();
    for (int left = std::stoi(arguments[2]); left > 0; left--) {
        if (!compile(source.c_str())) {
            return 1;
        }
    }
}
