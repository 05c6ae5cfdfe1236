"""Reads one logged call, from any library, into rocblas-bench's names for its arguments."""

import re
from collections.abc import Mapping

# A call's arguments, with names and values in lower case. `function` is always there.
Arguments = dict[str, str]
# Arguments of our own. The first says why a call cannot be replayed. The others are set where a bias or an
# activation is fused with the product, and where the call is one that rocBLAS or cuBLAS passed on.
PROBLEM, FUSED, FORWARDED = "(problem)", "(fused)", "(forwarded)"

_FLAG = re.compile(r"[ \t]--?([a-z]\w*)(?:[ \t=]+(?!--?[a-z])(\S+))?")
_PAIR = re.compile(r"(\w+)[\"']?[ \t]*:[ \t]*[\"']?([^\s,}\"']+)")
_NAMES = {
    **{"f": "function", "rocblas_function": "function", "r": "precision"},
    **{"transposea": "transa", "transposeb": "transb", "sizem": "m", "sizen": "n", "sizek": "k"},
}
_DESCRIPTOR = re.compile(r"\b(a|b|c|d|compute)desc=\[([^\]]*+)\]")
_SETTING = re.compile(r"(\w++)=([^\s\]]++)")
_CUDA_TYPE = re.compile(r"(?:cuda_|hip_)?([rc])_(\d+)(b?f|i)(?:_e4m3\w*)?")
_CUDA_COMPUTE = re.compile(r"(?:\w*_)?compute_(\d+)([fi])(?:_pedantic|(_fast_tf32))?")
_CUBLAS_VALUE = re.compile(r"^i! +(\w+): type=[^;\n]*+; val=(?!pointer)([^\s(]++)", re.MULTILINE)
_CUBLAS_NAMES = {
    **{"trans": "transa", "batchcount": "batch_count", "computetype": "compute_type"},
    **{f"stride{operand}": f"stride_{operand}" for operand in "abc"},
    **{f"{operand}type": f"{operand}_type" for operand in "abc"},
    **{"xtype": "a_type", "ytype": "b_type"},
}
_CUBLAS_LETTER = re.compile(r"^cublas_(?:op|side|fill_mode|diag)_(\w).*")


def renamed(pairs: Mapping[str, str]) -> Arguments:
    return {_NAMES.get(name, name): value for name, value in pairs.items()}


def of_rocblas_bench(line: str) -> Arguments:
    given = renamed({name: value for name, value in _FLAG.findall(line.lower()) if value})
    # A log gives the type before the sizes, except for _ex routines. So a line with only sizes was typed.
    if "precision" not in given and "_ex" not in given.get("function", "") and given.keys() & {"m", "n"}:
        given["precision"] = "f32_r"
    return given


def of_hipblaslt_bench(line: str) -> Arguments:
    given = renamed({name: value or "true" for name, value in _FLAG.findall(line.lower())})
    if "api_method" not in given:  # typed by hand, so the program's defaults apply
        given.setdefault("precision", "f16_r")
    elif "compute_type" not in given:
        given[PROBLEM] = "the line is cut short"
    if given.get("api_method") == "cpp":  # rocBLAS calls this interface
        given[FORWARDED] = "true"
    return of_matmul(given)


def of_profile(line: str) -> Arguments:
    """Reads a line of rocBLAS's or hipBLASLt's profile log. The arguments include `call_count`."""
    given = renamed(dict(_PAIR.findall(line.lower())))
    if "}" not in line or not re.fullmatch(r"[0-9]{1,18}", given.get("call_count", "1")):
        return {"function": given.get("function", ""), PROBLEM: "the line is cut short"}
    return of_matmul(given) if given.get("function") == "matmul" else given


def of_matmul(given: Arguments) -> Arguments:
    """Turns hipblaslt-bench's arguments into those of the GEMM that they describe."""
    call = given | {
        "function": "gemm_ex" if given.get("batch_count", "1") == "1" else "gemm_strided_batched_ex"
    }
    for key in call.keys() & {"precision", "a_type", "b_type"}:
        call[key] = call[key].replace("f8_fnuz", "f8")
    inputs = call.get("a_type", call.get("precision", ""))
    compute = call.get("compute_type", {"f64_r": "f64_r", "i8_r": "i32_r"}.get(inputs, "f32_r"))
    call["compute_type"] = compute.removeprefix("c_").removeprefix("x")
    if call.get("stride_c") == "0":  # outputs cannot overlap, so the strides were left to the program
        call = {key: value for key, value in call.items() if not (key.startswith("stride_") and value == "0")}
    if "xf32" in compute:
        call["math_mode"] = "1"
    if call.get("bias_vector") in ("true", "1") or call.get("activation_type", "none") != "none":
        call[FUSED] = "true"
    if call.get("grouped_gemm", "0") not in ("0", "false"):
        call[PROBLEM] = "grouped GEMM has no built-in benchmark"
    return call


def _type(name: str) -> str:
    """Returns rocBLAS's name for a CUDA type, such as bf16_r for R_16BF. An unknown name is kept."""
    found = _CUDA_TYPE.fullmatch(name)
    return f"{found[3]}{found[2]}_{found[1]}" if found else name


def _compute(name: str, inputs: str) -> Arguments:
    if not (found := _CUDA_COMPUTE.fullmatch(name)):
        return {"compute_type": _type(name)}
    kind = f"{found[2]}{found[1]}_{'c' if inputs.endswith('_c') else 'r'}"
    return {"compute_type": kind} | ({"math_mode": "1"} if found[3] else {})


def of_lt_trace(line: str) -> Arguments:
    """Reads a matmul in the trace of cuBLASLt or hipBLASLt."""
    line = line.lower()
    found = {name: dict(_SETTING.findall(text)) for name, text in _DESCRIPTOR.findall(line)}
    try:
        call = _lt_product(found)
    except KeyError:
        return {"function": "gemm_ex", PROBLEM: "the line is cut short"}
    call |= dict(re.findall(r" (alpha|beta)=([-+\d.e]++)", line))
    if " beta=?" in line:  # cuBLASLt shows only whether it is 0
        call["beta"] = "2"
    if found["compute"].get("epilogue", "epilogue_default") != "epilogue_default":
        call[FUSED] = "true"
    if re.match(r"trace\]\[cublaslt\w+matmul", line):  # the typed entry points are cuBLAS's own
        call[FORWARDED] = "true"
    return call


def _lt_product(found: Mapping[str, Mapping[str, str]]) -> Arguments:
    """Gives the product in column-major terms, in which a row-major matrix is its own transpose."""
    compute, output = found["compute"], found["d"]
    operands = [(found[name], compute.get(f"trans{name}", "op_n")[-1]) for name in "ab"]
    orders = [found[name].get("order", "order_col") for name in "abcd"]
    (a, trans_a), _ = operands
    call = {"m": output["rows"], "n": output["cols"], "k": a["cols" if trans_a == "n" else "rows"]}
    if orders[3] == "order_row":
        operands.reverse()
        call["m"], call["n"] = call["n"], call["m"]
    for name, (matrix, trans) in zip("ab", operands, strict=True):
        flipped = matrix.get("order", "order_col") != orders[3]
        call[f"trans{name}"] = {"n": "t", "t": "n"}.get(trans, "?") if flipped else trans
    for name, matrix in zip("abc", (operands[0][0], operands[1][0], output), strict=True):
        call |= {f"{name}_type": _type(matrix["type"]), f"ld{name}": matrix["ld"]}
        call[f"stride_{name}"] = next((value for key, value in matrix.items() if "strid" in key), "0")
    call["batch_count"] = output.get("batchcount", output.get("batch_count", "1"))
    call["function"] = "gemm_ex" if call["batch_count"] == "1" else "gemm_strided_batched_ex"
    if not set(orders) <= {"order_col", "order_row"}:
        call[PROBLEM] = "the operands are stored in tiles"
    return call | _compute(compute["computetype"], call["a_type"])


def of_cublas(record: str) -> Arguments:
    """Reads a record of cuBLAS's log, from the function's name on. The log does not show alpha or beta."""
    name = re.sub(r"_v2|_64", "", record.partition("(")[0])
    function = re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", name).lower()
    pairs = _CUBLAS_VALUE.findall(record.lower())
    call = {_CUBLAS_NAMES.get(key, key): _CUBLAS_LETTER.sub(r"\1", value) for key, value in pairs}
    call |= {key: _type(value) for key, value in call.items() if key.endswith("_type")}
    if function == "sgemm_ex":
        function, call["compute_type"] = "gemm_ex", "f32_r"
    elif function in ("dot_ex", "axpy_ex", "scal_ex", "nrm2_ex"):
        function = function.removesuffix("_ex")
    if "compute_type" in call:
        call |= _compute(call["compute_type"], call.get("a_type", ""))
    if "CUBLAS_TF32_TENSOR_OP_MATH" in record and "PEDANTIC" not in record:
        call["math_mode"] = "1"
    if "Process=" not in record:
        call[PROBLEM] = "the record is cut short"
    return call | {"function": function}
