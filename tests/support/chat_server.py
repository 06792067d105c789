"""A stand-in for an OpenAI-compatible endpoint, on this machine."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


def completion(text, finish_reason="stop", usage=True, **message):
    choice = {"message": {"role": "assistant", "content": text, **message}}
    counts = {"usage": {"prompt_tokens": 100, "completion_tokens": 7}} if usage else {}
    return 200, {"choices": [choice | {"finish_reason": finish_reason}], **counts}, {}


def refusal(status, message, **headers):
    return status, {"error": {"message": message}}, headers


class ChatServer(ThreadingHTTPServer):
    """Gives its `answers` in turn, and the last one from then on.

    Each is a reply's text, a status with a body and headers, or a function of the request.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answers, self.requests = [], []
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = SimpleNamespace(
            path=self.path,
            headers=self.headers,
            body=body,
            prompt=body["messages"][-1]["content"],
            time=time.monotonic(),
        )
        self.server.requests.append(request)
        answers = self.server.answers
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        answer = answer(request) if callable(answer) else answer
        if answer is None:  # hang up
            return
        status, content, headers = completion(answer) if isinstance(answer, str) else answer
        content = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": len(content)}
        for name, value in (usual | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
