"""Reads a model's config before Keras does: refuses what would run the file's code, and finds custom classes.

What Keras's own safe mode lets through differs from version to version, and it does not cover all .h5 files.
"""

import importlib
import re
import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any, NoReturn

import tensorflow as tf
from tensorflow.python.util import tf_export

from wootz._tracing.errors import RefusedError

MOST_NESTING = 200

_KERAS_MODULE = re.compile(r"(tf_keras|keras|tensorflow\.(python\.)?keras)(\.[\w.]*)?")
_CLASS_NAME = re.compile(r"_?[A-Z]\w*")
# Those of TensorFlow's functions that only compute, by their module.
_ARITHMETIC = re.compile(
    r"tensorflow\.python\.ops\.(\w+\.)?(gen_)?"
    r"(array|bitwise|check|clip|image|linalg|manip|math|nn|sort|special_math|tensor_getitem|"
    r"tensor_math_operator)_\w+"
)
_LOADERS = {"TFSMLayer": "loads another file", "TorchModuleWrapper": "holds a pickle"}
_LAYER_KEYS = ("", "layers", "layer", "backward_layer", "forward_layer", "cell", "cells")


class UnknownClassError(RefusedError):
    """The other Keras may know it."""


class Review:
    """`objects` are for Keras's `custom_objects`. `namesakes` are imported classes that have the name of one
    of Keras's own, where the file does not say which it means.
    """

    def __init__(self, keras: ModuleType, allow_code: bool) -> None:
        self.objects: dict[str, Any] = {}
        self.namesakes: dict[str, Any] = {}
        self.hint = ""  # For an error of Keras's.
        self._keras = keras
        self._allow_code = allow_code
        self._missing: dict[str, None] = {}

    def clean(self, config: Any) -> Any:
        """Returns the config without what only training needs, and might not be at hand."""
        cleaned = self._clean(config, "", "", 0)
        if self._missing:
            raise UnknownClassError(
                f"it needs {', '.join(self._missing)}, which no imported module defines for "
                f"{self._keras.__name__}. Import the module first, or give the command --import MODULE"
            )
        return cleaned

    def _clean(self, item: Any, key: str, layer: str, depth: int) -> Any:
        if depth > MOST_NESTING:
            raise RefusedError(f"its config is nested more than {MOST_NESTING} deep")
        if key == "compile_config":
            return None
        if isinstance(item, list):
            return [self._clean(each, key, layer, depth + 1) for each in item]
        if isinstance(item, str) and key.endswith("activation") and not self._is_keras_function(item):
            self._find_function(item, None, layer, is_needed=False)
        if not isinstance(item, dict):
            return "float32" if item in ("mixed_float16", "mixed_bfloat16") else item

        if "class_name" in item:
            inner = item.get("config")
            layer = str(inner.get("name", layer)) if isinstance(inner, dict) else layer
            if key.endswith(("regularizer", "constraint", "initializer")) and not self._is_at_hand(item, key):
                return "zeros" if key.endswith("initializer") else None
            self._check_object(item, key, layer)
        if any(name.endswith("_type") and value == "lambda" for name, value in item.items()):
            self._require_allow_code(layer, "holds Python bytecode")
        return {name: self._clean(value, name, layer, depth + 1) for name, value in item.items()}

    def _is_at_hand(self, item: dict[str, Any], key: str) -> bool:
        if self._keras.saving.get_registered_object(str(item.get("registered_name") or item["class_name"])):
            return True
        family = getattr(self._keras, re.findall("regularizer|constraint|initializer", key)[-1] + "s")
        return _is_of_keras(item.get("module", "keras")) and hasattr(family, str(item["class_name"]))

    def _check_object(self, item: dict[str, Any], key: str, layer: str) -> None:
        name, module, inner = str(item["class_name"]), item.get("module"), item.get("config")
        registered = str(item.get("registered_name") or name)
        options = inner if isinstance(inner, dict) else {}
        if name == "__lambda__" or (name == "Lambda" and isinstance(options.get("function"), list)):
            self._require_allow_code(layer, "holds Python bytecode")
        elif name == "function":
            self._check_function(str(inner), module, layer)
        elif name == "__typespec__":
            if not (str(module).startswith("tensorflow.") and str(item.get("spec_name")).endswith("Spec")):
                self._require_allow_code(layer, f"names the module '{module}'")
        elif not name.startswith("__") and self._keras.saving.get_registered_object(registered) is None:
            if "module" not in item:
                self._check_bare_class(name, key)
            elif not _is_of_keras(module):
                self._find_class(name, registered, module)
            elif not all(_CLASS_NAME.fullmatch(each.rpartition(">")[2]) for each in (name, registered)):
                self._require_allow_code(layer, f"names '{module}.{name}', which is not a class")
        self._check_options(name, options, layer)

    def _check_options(self, name: str, options: dict[str, Any], layer: str) -> None:
        name = name.rpartition(">")[2]
        if name in _LOADERS:
            self._require_allow_code(layer, _LOADERS[name])
        if isinstance(options.get("vocabulary"), str):
            self._require_allow_code(layer, "reads its vocabulary from another file")
        if name in ("TFOpLambda", "SlicingOpLambda") and not _only_computes(options.get("function")):
            self._require_allow_code(layer, f"calls tf.{options.get('function')}")
        if name == "TensorFlowOpLayer":
            op = str(options.get("node_def", {}).get("op"))
            if not _ARITHMETIC.fullmatch(getattr(getattr(tf.raw_ops, op, None), "__module__", "")):
                self._require_allow_code(layer, f"runs the op {op}")
        if name == "Lambda" and isinstance(function := options.get("function"), str):
            if options.get("function_type") == "lambda":
                self._require_allow_code(layer, "holds Python bytecode")
            else:
                self._check_function(function, options.get("module"), layer)

    def _require_allow_code(self, layer: str, deed: str) -> None:
        if not self._allow_code:
            _refuse_code(layer, deed)

    # ---- Classes

    def _layer_classes(self, name: str) -> list[type]:
        return [each for each in _subclasses(self._keras.layers.Layer) if each.__name__ == name]

    def _check_bare_class(self, name: str, key: str) -> None:
        """An .h5 file does not say whose a class is."""
        classes = self._layer_classes(name.rpartition(">")[2])
        own = [each for each in classes if not _is_of_keras(each.__module__)]
        if len(own) < len(classes) and ">" not in name:
            if own:
                self.namesakes[name] = own[-1]
        elif own or key in _LAYER_KEYS:
            self._find_class(name.rpartition(">")[2], name, None)

    def _find_class(self, name: str, registered: str, module: Any) -> None:
        self._import(module)
        classes = [each for each in self._layer_classes(name) if not _is_of_keras(each.__module__)]
        classes = [each for each in classes if each.__module__ == module] or classes
        if len(homes := sorted({each.__module__ for each in classes})) > 1:
            raise RefusedError(
                f"the modules {', '.join(homes)} each have a class {name}. Import only the model's, "
                "or register it with `keras.saving.register_keras_serializable`"
            )
        if classes:
            self.objects[registered] = classes[-1]  # A notebook's cell may have defined it many times.
        else:
            self._missing[f"the class {name}" + (f" of '{module}'" if module else "")] = None

    def _import(self, module: Any) -> None:
        if self._allow_code and isinstance(module, str) and module not in sys.modules:
            try:
                importlib.import_module(module)
            except ModuleNotFoundError as error:
                if not module.startswith(error.name or ""):
                    raise

    # ---- Functions

    def _is_keras_function(self, name: str) -> bool:
        families = (getattr(self._keras, family, None) for family in ("activations", "ops"))
        return any(isinstance(getattr(family, name, None), FunctionType) for family in families)

    def _check_function(self, name: str, module: Any, layer: str) -> None:
        if (module == "builtins" or _is_of_keras(module)) and self._is_keras_function(name):
            return
        of_tensorflow = getattr(tf.nn, name.removesuffix("_v2"), None) or getattr(tf.math, name, None)
        if str(module).startswith(("tensorflow.", "builtins")) and callable(of_tensorflow):
            self.objects[name] = of_tensorflow
        else:
            self._find_function(name, module, layer, is_needed=True)

    def _find_function(self, name: str, module: Any, layer: str, is_needed: bool) -> None:
        """A file could name any function, so one that is not registered counts as the file's code."""
        registry = self._keras.saving.get_custom_objects()
        if found := [value for key, value in registry.items() if name in (key, key.rpartition(">")[2])]:
            self.objects[name] = found[-1]
            return
        if self._allow_code:
            self._import(module)
            homes = [module, "__main__", *reversed(list(sys.modules))]
            for home in filter(lambda home: isinstance(home, str) and home in sys.modules, homes):
                function = getattr(sys.modules[home], "__dict__", {}).get(name)
                if isinstance(function, FunctionType) and function.__module__ == home:
                    self.objects[name] = function
                    return
        if is_needed and self._allow_code:
            self._missing[f"the function {name}"] = None
        elif is_needed:
            _refuse_code(layer, f"calls the function '{name}', which is not registered with Keras")
        else:  # A custom layer may give the word a meaning of its own.
            self.hint = f" If '{name}' is your function, import it, and register it or allow the file's code."


def _refuse_code(layer: str, deed: str) -> NoReturn:
    raise RefusedError(
        f"its layer '{layer}' {deed}, so loading it could run any code. If you trust the file, pass "
        "allow_code=True, or --allow-code to the command"
    )


def _is_of_keras(module: Any) -> bool:
    return isinstance(module, str) and _KERAS_MODULE.fullmatch(module) is not None


def _only_computes(symbol: Any) -> bool:
    if not isinstance(symbol, str) or "raw_ops" in symbol or "debugging" in symbol:
        return False
    function = tf_export.get_symbol_from_name(symbol)
    return _ARITHMETIC.fullmatch(getattr(function, "__module__", None) or "") is not None


def _subclasses(root: type) -> Iterator[type]:
    seen, pending = {root}, [root]
    while pending:
        yield (each := pending.pop(0))
        children: list[type] = each.__subclasses__()
        fresh = [child for child in children if child not in seen]
        seen.update(fresh)
        pending += fresh
