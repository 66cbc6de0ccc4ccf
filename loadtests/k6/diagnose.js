// Load scenarios for a running deployment. docs/load-testing.md lists the settings.
//
// Requests arrive at a set rate, whether or not earlier ones have been answered, as a hospital's do.
import encoding from "k6/encoding";
import exec from "k6/execution";
import http from "k6/http";
import grpc from "k6/net/grpc";
import { Counter, Rate, Trend } from "k6/metrics";

const setting = (name, usual) => __ENV[name] || usual;
const SCENARIO = setting("SCENARIO", "steady");
const PROTOCOL = setting("PROTOCOL", "rest");
const MODEL = setting("MODEL", "pneumonia");
const URL = setting("URL", "http://127.0.0.1:8501").replace(/\/$/, "");
const RATE = Number(setting("RATE", 50));
const SECONDS = Number(setting("SECONDS", SCENARIO === "soak" ? 3600 : 60));
const P99_MS = Number(setting("P99_MS", SCENARIO === "spike" ? 2000 : 250));

if (!__ENV.FILES) throw new Error("give the images to send as -e FILES=/full/path/a.jpeg,/full/path/b.jpeg");
if (!["rest", "grpc"].includes(PROTOCOL)) throw new Error("PROTOCOL must be rest or grpc");
const files = __ENV.FILES.split(",").map((path) => open(path, "b"));
const headers = __ENV.KEY ? { authorization: `Bearer ${__ENV.KEY}` } : {};

const stage = (share, times) => ({ duration: `${Math.round(share * SECONDS * 1000)}ms`, target: Math.round(times * RATE) });
const shapes = {
  steady: [1, [stage(1, 1)]],
  soak: [1, [stage(1, 1)]],
  ramp: [0, [stage(1, 1)]],
  spike: [1, [stage(0.3, 1), stage(0.02, 5), stage(0.2, 5), stage(0.02, 1), stage(0.46, 1)]],
};
if (!shapes[SCENARIO]) throw new Error(`SCENARIO must be one of ${Object.keys(shapes).join(", ")}`);

const sent = new Counter("sent");
const answered = new Rate("answered");
const broken = new Rate("broken");
const latency = new Trend("answer_ms", true);

// In a spike the service may refuse what it cannot take, but must not fail, and must recover.
const inSpike = SCENARIO === "spike";
export const options = {
  scenarios: {
    [SCENARIO]: {
      executor: "ramping-arrival-rate",
      startRate: Math.round(shapes[SCENARIO][0] * RATE),
      stages: shapes[SCENARIO][1],
      preAllocatedVUs: Number(setting("CALLERS", Math.min(Math.max(RATE, 20), 300))),
    },
  },
  thresholds: {
    [inSpike ? "answered{part:last}" : "answered"]: ["rate>0.99"],
    broken: ["rate<0.001"],
    answer_ms: [`p(99)<${P99_MS}`],
    // A request that k6 had no free caller for was never sent, so the run did not apply the load that it claims.
    dropped_iterations: [`count<=${Math.floor((RATE * SECONDS) / 100)}`],
  },
  summaryTrendStats: ["med", "p(95)", "p(99)", "max"],
};

const client = new grpc.Client();
client.load(["../../proto/wardround/v1"], "diagnosis.proto");
const encoded = PROTOCOL === "grpc" ? files.map((file) => encoding.b64encode(file)) : [];
let connected = false;

function overRest(index) {
  const reply = http.post(`${URL}/api/v1/models/${MODEL}/diagnose`, files[index], { headers });
  if (reply.status === 200) return reply.json("status");
  return [429, 503].includes(reply.status) ? "refused" : "broken";
}

function overGrpc(index) {
  if (!connected) client.connect(setting("GRPC", "127.0.0.1:8500"), { plaintext: !URL.startsWith("https") });
  connected = true;
  const request = { model: MODEL, file: encoded[index] };
  const reply = client.invoke("wardround.v1.Diagnosis/Diagnose", request, { metadata: headers });
  if (reply.status === grpc.StatusOK) return reply.message.status;
  return reply.status === grpc.StatusResourceExhausted ? "refused" : "broken";
}

export default function () {
  const began = Date.now();
  const part = exec.scenario.progress > 0.75 ? "last" : "earlier";
  let result = "broken";
  sent.add(1);
  try {
    result = (PROTOCOL === "grpc" ? overGrpc : overRest)(exec.scenario.iterationInTest % files.length);
  } finally {
    answered.add(result === "ok", { part });
    broken.add(result === "broken");
    if (result === "ok") latency.add(Date.now() - began);
  }
}
