//! The shader that carries a payload: what tools above the layer see, and what a driver runs when
//! the layer is absent. It draws nothing, writes no memory and binds nothing.

use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, MAGIC_NUMBER, MemoryModel, Op,
    StorageClass,
};

use crate::Stage;

/// What validation compares with the rest of the pipeline, and so what a stub must declare as the
/// translated shader does.
#[derive(Clone, Debug, Default)]
pub(crate) struct Interface {
    /// A vertex or pixel shader's inputs.
    pub inputs: Locations,
    /// The outputs, unless it is a hull shader.
    pub outputs: Locations,
    /// A geometry shader's input primitive or a domain shader's domain, if not `Triangles`.
    pub primitive: Option<ExecutionMode>,
    /// Whether a domain shader makes points.
    pub point_mode: bool,
    /// A geometry shader's output primitive, if not `OutputTriangleStrip`.
    pub output_primitive: Option<ExecutionMode>,
    /// Whether the stage writes to transform feedback.
    pub feedback: bool,
}

/// Sets of locations, a bit each, that hold four components of one type.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Locations {
    pub float: u32,
    pub uint: u32,
    pub sint: u32,
}

// The ids that every stub has. Variables, and their pointer types, follow them.
const MAIN: u32 = 1;
const VOID: u32 = 2;
const MAIN_TYPE: u32 = 3;
const LABEL: u32 = 4;
const FLOAT: u32 = 5;
const UINT: u32 = 6;
const SINT: u32 = 7;
const FLOAT4: u32 = 8;
const UINT4: u32 = 9;
const SINT4: u32 = 10;
const ONE: u32 = 11;
const TWO: u32 = 12;
const FOUR: u32 = 13;
const OFF_SCREEN: u32 = 14;
const LEVELS_TYPE: u32 = 15;
const NO_LEVELS: u32 = 16;
const FIRST_VARIABLE: u32 = 17;

struct Variable {
    class: StorageClass,
    ty: u32,
    place: VariableSite,
}

enum VariableSite {
    Location(u32),
    /// A built-in output, and the constant that is stored in it.
    BuiltIn(BuiltIn, u32),
}

fn variables(stage: Stage, interface: &Interface) -> Vec<Variable> {
    // Vertices lie outside the clip volume, and a patch whose outer levels are zero is discarded.
    let built_ins: &[_] = match stage {
        Stage::Vertex => &[(BuiltIn::Position, FLOAT4, OFF_SCREEN), (BuiltIn::PointSize, FLOAT, ONE)],
        Stage::Domain => &[(BuiltIn::Position, FLOAT4, OFF_SCREEN)],
        Stage::Hull => &[(BuiltIn::TessLevelOuter, LEVELS_TYPE, NO_LEVELS)],
        Stage::Compute | Stage::Pixel | Stage::Geometry => &[],
    };
    let mut variables = Vec::with_capacity(16);
    for &(built_in, ty, value) in built_ins {
        variables.push(Variable { class: StorageClass::Output, ty, place: VariableSite::BuiltIn(built_in, value) });
    }
    let mut declare = |class, locations: Locations| {
        let mut left = locations.float | locations.uint | locations.sint;
        while left != 0 {
            let location = left.trailing_zeros();
            let ty = match (locations.uint >> location & 1, locations.sint >> location & 1) {
                (1, _) => UINT4,
                (_, 1) => SINT4,
                _ => FLOAT4,
            };
            variables.push(Variable { class, ty, place: VariableSite::Location(location) });
            left &= left - 1;
        }
    };
    if matches!(stage, Stage::Vertex | Stage::Pixel) {
        declare(StorageClass::Input, interface.inputs);
    }
    if !matches!(stage, Stage::Compute | Stage::Hull) {
        declare(StorageClass::Output, interface.outputs);
    }
    variables
}

fn emit(module: &mut Vec<u32>, op: Op, operands: &[u32]) {
    module.push((operands.len() as u32 + 1) << 16 | op as u32);
    module.extend_from_slice(operands);
}

/// Builds a SPIR-V 1.0 module, with `debug_section` called to append that section of about `debug_words`.
pub(super) fn build(
    stage: Stage,
    interface: &Interface,
    debug_words: usize,
    debug_section: impl FnOnce(&mut Vec<u32>),
) -> Vec<u32> {
    let variables = variables(stage, interface);
    let bound = FIRST_VARIABLE + 2 * variables.len() as u32;
    let ids = (FIRST_VARIABLE..bound).step_by(2);
    let mut module = Vec::with_capacity(debug_words + 160 + 20 * variables.len());
    module.extend([MAGIC_NUMBER, 0x0001_0000, 0, bound, 0]);
    entry_point(&mut module, stage, interface, ids.clone());
    debug_section(&mut module);

    for (id, variable) in ids.clone().zip(&variables) {
        let decoration = match variable.place {
            VariableSite::Location(location) => [id, Decoration::Location as u32, location],
            VariableSite::BuiltIn(built_in, _) => [id, Decoration::BuiltIn as u32, built_in as u32],
        };
        emit(&mut module, Op::Decorate, &decoration);
        if stage == Stage::Hull {
            emit(&mut module, Op::Decorate, &[id, Decoration::Patch as u32]);
        } else if stage == Stage::Pixel && variable.class == StorageClass::Input && variable.ty != FLOAT4 {
            emit(&mut module, Op::Decorate, &[id, Decoration::Flat as u32]);
        }
    }

    types_and_constants(&mut module);
    for (id, variable) in ids.clone().zip(&variables) {
        emit(&mut module, Op::TypePointer, &[id + 1, variable.class as u32, variable.ty]);
        emit(&mut module, Op::Variable, &[id + 1, id, variable.class as u32]);
    }

    emit(&mut module, Op::Function, &[VOID, MAIN, 0, MAIN_TYPE]);
    emit(&mut module, Op::Label, &[LABEL]);
    for (id, variable) in ids.zip(&variables) {
        if let VariableSite::BuiltIn(_, value) = variable.place {
            emit(&mut module, Op::Store, &[id, value]);
        }
    }
    emit(&mut module, if stage == Stage::Pixel { Op::Kill } else { Op::Return }, &[]);
    emit(&mut module, Op::FunctionEnd, &[]);
    module
}

fn entry_point(module: &mut Vec<u32>, stage: Stage, interface: &Interface, variables: impl Iterator<Item = u32>) {
    let (capability, model) = match stage {
        Stage::Compute => (Capability::Shader, ExecutionModel::GLCompute),
        Stage::Vertex => (Capability::Shader, ExecutionModel::Vertex),
        Stage::Pixel => (Capability::Shader, ExecutionModel::Fragment),
        Stage::Geometry => (Capability::Geometry, ExecutionModel::Geometry),
        Stage::Hull => (Capability::Tessellation, ExecutionModel::TessellationControl),
        Stage::Domain => (Capability::Tessellation, ExecutionModel::TessellationEvaluation),
    };
    emit(module, Op::Capability, &[capability as u32]);
    if interface.feedback {
        emit(module, Op::Capability, &[Capability::TransformFeedback as u32]);
    }
    emit(module, Op::MemoryModel, &[AddressingModel::Logical as u32, MemoryModel::GLSL450 as u32]);
    let operands = [model as u32, MAIN, u32::from_le_bytes(*b"main"), 0].into_iter().chain(variables);
    emit(module, Op::EntryPoint, &operands.collect::<Vec<_>>());

    let mut mode = |mode: ExecutionMode, literals: &[u32]| {
        module.extend([(literals.len() as u32 + 3) << 16 | Op::ExecutionMode as u32, MAIN, mode as u32]);
        module.extend_from_slice(literals);
    };
    if interface.feedback {
        mode(ExecutionMode::Xfb, &[]);
    }
    let primitive = interface.primitive.unwrap_or(ExecutionMode::Triangles);
    match stage {
        Stage::Compute => mode(ExecutionMode::LocalSize, &[1, 1, 1]),
        Stage::Vertex => {}
        Stage::Pixel => mode(ExecutionMode::OriginUpperLeft, &[]),
        Stage::Geometry => {
            mode(primitive, &[]);
            mode(ExecutionMode::Invocations, &[1]);
            mode(interface.output_primitive.unwrap_or(ExecutionMode::OutputTriangleStrip), &[]);
            mode(ExecutionMode::OutputVertices, &[1]);
        }
        Stage::Hull => mode(ExecutionMode::OutputVertices, &[1]),
        Stage::Domain => {
            mode(primitive, &[]);
            mode(ExecutionMode::SpacingEqual, &[]);
            mode(ExecutionMode::VertexOrderCw, &[]);
            if interface.point_mode {
                mode(ExecutionMode::PointMode, &[]);
            }
        }
    }
}

fn types_and_constants(module: &mut Vec<u32>) {
    emit(module, Op::TypeVoid, &[VOID]);
    emit(module, Op::TypeFunction, &[MAIN_TYPE, VOID]);
    emit(module, Op::TypeFloat, &[FLOAT, 32]);
    emit(module, Op::TypeInt, &[UINT, 32, 0]);
    emit(module, Op::TypeInt, &[SINT, 32, 1]);
    emit(module, Op::TypeVector, &[FLOAT4, FLOAT, 4]);
    emit(module, Op::TypeVector, &[UINT4, UINT, 4]);
    emit(module, Op::TypeVector, &[SINT4, SINT, 4]);
    emit(module, Op::Constant, &[FLOAT, ONE, 1f32.to_bits()]);
    emit(module, Op::Constant, &[FLOAT, TWO, 2f32.to_bits()]);
    emit(module, Op::Constant, &[UINT, FOUR, 4]);
    emit(module, Op::ConstantComposite, &[FLOAT4, OFF_SCREEN, TWO, TWO, TWO, ONE]);
    emit(module, Op::TypeArray, &[LEVELS_TYPE, FLOAT, FOUR]);
    emit(module, Op::ConstantNull, &[LEVELS_TYPE, NO_LEVELS]);
}
