<?php

declare(strict_types=1);

namespace Tallymark;

use FFI\CData;

/**
 * Makes ids that rise strictly. Those with equal settings are one generator, which keeps its worker id
 * for as long as the process lives, so make one wherever it is needed.
 */
final class Generator
{
    private readonly CData $handle;

    /**
     * A setting that is left out comes from its TALLYMARK_* variable, or is the default.
     *
     * @param ?string $clockPolicy "lead", "never-lead", or with a tolerance "never-lead:30s".
     */
    public function __construct(
        ?string $workerDir = null,
        ?string $layout = null,
        mixed $worker = null,
        mixed $lanes = null,
        #[\SensitiveParameter] ?string $server = null,
        #[\SensitiveParameter] ?string $lease = null,
        #[\SensitiveParameter] ?string $token = null,
        mixed $takeOver = null,
        ?string $requireScope = null,
        ?string $utcOffset = null,
        ?string $claimDir = null,
        ?string $clockPolicy = null,
        mixed $spread = null,
    ) {
        try {
            $this->handle = Settings::handle('generator', [
                'worker_dir' => $workerDir,
                'layout' => $layout,
                'worker' => Argument::optionalInteger($worker),
                'lanes' => Argument::optionalInteger($lanes),
                'server' => $server,
                'lease' => $lease,
                'token' => $token,
                'take_over' => $takeOver === null ? null : Argument::flag($takeOver),
                'require_scope' => $requireScope,
                'utc_offset' => $utcOffset,
                'claim_dir' => $claimDir,
                'clock_policy' => $clockPolicy,
                'spread' => Argument::optionalInteger($spread),
            ]);
        } catch (Failure $failure) {
            // A temporary folder would do until it was cleaned, and then ids could repeat.
            if ($failure->errorCode === 'store_failed' && ($workerDir ?? Settings::variable('worker_dir')) === null) {
                $advice = 'give workerDir or TALLYMARK_WORKER_DIR a lasting folder that this user can write';
                throw new NotSetUp("{$failure->getMessage()}; $advice", $failure->errorCode);
            }
            throw $failure;
        }
    }

    public function nextId(): int
    {
        return Id::fitted(Native::result('uint64_t', 'next_id', $this->handle));
    }

    /** @param 'int'|'sid'|'short'|'base32' $format */
    public function nextText(string $format = 'int'): string
    {
        $id = Native::result('tallymark_text', 'next_text', $this->handle, $format);
        return Native::text($id->text);
    }
}
