// Loads the model that train_prices.c saves, and forecasts a close. UNTESTED: no Swift compiler has seen it.
//
//   swiftc run_model.swift -I PREFIX/include/wootz -L PREFIX/lib -Xlinker -rpath -Xlinker PREFIX/lib
//   ./run_model MODEL.wootz

import Wootz

struct Failure: Error {
  let message: String
}

func check(_ status: wootz_status) throws {
  if status != WOOTZ_OK { throw Failure(message: String(cString: wootz_error_message())) }
}

var model: OpaquePointer?
try check(wootz_model_load(CommandLine.arguments[1], WOOTZ_AUTO, &model))

let closes = (0..<60).map { Float(2800 + $0) }
let shape = wootz_dims(count: 3, at: (1, 60, 1, 0, 0, 0, 0, 0))
var input: OpaquePointer?
var output: OpaquePointer?
try check(wootz_tensor_create(WOOTZ_FLOAT32, shape, closes, &input))
try check(wootz_model_predict(model, [input], 1, &output, 1))
print("next close:", wootz_tensor_data(output).load(as: Float.self))

wootz_tensor_free(input)
wootz_tensor_free(output)
wootz_model_free(model)
