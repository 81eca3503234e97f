from karat.switch import ONNXRUNTIME_VERSION

package_name, __version__ = "onnxruntime", ONNXRUNTIME_VERSION
