"""Makes calls with grpcio and Feast's generated messages: stock_grpc.py ADDRESS CALLS CERTIFICATE.

Each call is a method, its request as protobuf's JSON, and its metadata.
"""

import json
import sys
from pathlib import Path

import grpc
from feast.protos.feast.serving import GrpcServer_pb2 as writing
from feast.protos.feast.serving import ServingService_pb2 as serving
from google.protobuf import json_format
from grpc_health.v1 import health_pb2 as health

MESSAGES = {
    "GetFeastServingInfo": (serving, "GetFeastServingInfo"),
    "GetOnlineFeatures": (serving, "GetOnlineFeatures"),
    "Push": (writing, "Push"),
    "WriteToOnlineStore": (writing, "WriteToOnlineStore"),
    "Check": (health, "HealthCheck"),
}


def call(channel, method, fields, metadata):
    module, name = MESSAGES[method.rpartition("/")[2]]
    if isinstance(fields, str):
        request = bytes.fromhex(fields)
    else:
        request = json_format.ParseDict(fields, getattr(module, f"{name}Request")())
        request = request.SerializeToString()
    stub = channel.unary_unary(method, None, getattr(module, f"{name}Response").FromString)
    try:
        response, done = stub.with_call(request, metadata=tuple(metadata.items()), timeout=60)
    except grpc.RpcError as error:
        return {"code": error.code().name, "details": error.details()}
    answer = json_format.MessageToDict(response, preserving_proto_field_name=True)
    return answer | {"headers": dict(done.initial_metadata())}


address, calls, certificate = map(json.loads, sys.argv[1:])
with (
    grpc.secure_channel(address, grpc.ssl_channel_credentials(Path(certificate).read_bytes()))
    if certificate
    else grpc.insecure_channel(address)
) as opened:
    print(json.dumps([call(opened, *each) for each in calls]))
